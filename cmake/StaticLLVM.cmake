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
endfunction()
