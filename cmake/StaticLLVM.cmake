# Makes an executable that needs no LLVM where it runs.
#
# MLIR's archives name the shared LLVM and MLIR as their dependencies. The archives of both go
# before those on the link line, which leaves them unused, and the linker then drops them.
function(tile_link_llvm_statically target)
  file(GLOB archives
    ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a ${LLVM_LIBRARY_DIR}/libPolly*.a)
  list(FILTER archives EXCLUDE REGEX "MlirOptMain")
  target_link_options(${target} PRIVATE
    -fuse-ld=lld -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections
    ${archives} -l:libz.a -l:libzstd.a)
  tile_drop_back_ends(${target})
endfunction()

# LLD and MLIR initialise every back end that LLVM has. Empty initialisers leave out those that
# generate code neither for a GPU nor for this machine.
function(tile_drop_back_ends target)
  set(unwanted ${LLVM_TARGETS_TO_BUILD})
  list(REMOVE_ITEM unwanted AMDGPU NVPTX SPIRV ${LLVM_NATIVE_ARCH})
  set(source "")
  foreach(name ${unwanted})
    foreach(part Target TargetInfo TargetMC AsmParser AsmPrinter)
      string(APPEND source "void LLVMInitialize${name}${part}(void) {}\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${target}-back-ends.c CONTENT "${source}")
  # It comes first, or the linker would already have taken the real ones from their archives.
  get_target_property(sources ${target} SOURCES)
  set_property(TARGET ${target}
               PROPERTY SOURCES ${CMAKE_CURRENT_BINARY_DIR}/${target}-back-ends.c ${sources})
endfunction()
