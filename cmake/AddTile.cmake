# Helpers that declare this project's libraries and generated files.

add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
include_directories(${PROJECT_SOURCE_DIR}/include)

# What every file that uses LLVM or MLIR needs.
add_library(TileUpstream INTERFACE)
target_include_directories(TileUpstream SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS};${PROJECT_BINARY_DIR}/include>")

# MLIR's core headers take longer to parse than most of our files, so they are parsed once.
add_library(TilePrecompiled OBJECT ${PROJECT_SOURCE_DIR}/cmake/Precompiled.cpp)
target_link_libraries(TilePrecompiled PRIVATE TileUpstream)
target_precompile_headers(TilePrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/MemRef/IR/MemRef.h> <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h> <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/Dialect/Math/IR/Math.h> <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/IR/DialectImplementation.h> <mlir/IR/IRMapping.h> <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h> <mlir/Pass/PassManager.h> <llvm/ADT/TypeSwitch.h>)

add_custom_target(TileGenerated)

# tile_tablegen(<file.td> <output> <flag> [<output> <flag>]...), with a flag's words joined by commas.
function(tile_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  set(pairs ${ARGN})
  while(pairs)
    list(POP_FRONT pairs output flags)
    string(REPLACE "," ";" flags ${flags})
    mlir_tablegen(${output} ${flags} EXTRA_INCLUDES ${MLIR_INCLUDE_DIRS})
  endwhile()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(${name} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(TileGenerated ${name})
endfunction()

# add_tile_library(<name> <source>... LINK <library>...), for code that is built on MLIR.
function(add_tile_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC TileUpstream ${ARG_LINK})
  target_precompile_headers(${name} REUSE_FROM TilePrecompiled)
  add_dependencies(${name} TileGenerated)
endfunction()
