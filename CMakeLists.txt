cmake_minimum_required(VERSION 3.24)
project(TileMLIR VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(MLIR 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR} ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(AddTile)

add_subdirectory(include/tile)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(bench)
include(InstallPackage)

list(GET MLIR_INCLUDE_DIRS 0 TILE_MLIR_INCLUDE)
add_custom_target(tile-docs
  COMMAND ${CMAKE_COMMAND} -DTABLEGEN=$<TARGET_FILE:mlir-tblgen> -DMLIR_INCLUDE=${TILE_MLIR_INCLUDE}
          -DOUTPUT=${PROJECT_SOURCE_DIR}/docs/reference -P ${PROJECT_SOURCE_DIR}/cmake/WriteReference.cmake)

option(TILE_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)
if(TILE_BUILD_PYTHON)
  add_subdirectory(python)
endif()

option(TILE_BUILD_TESTS "Define the check-tile target, which needs lit and GoogleTest" ON)
if(TILE_BUILD_TESTS)
  add_subdirectory(test)
endif()
