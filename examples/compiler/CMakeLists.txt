cmake_minimum_required(VERSION 3.24)
project(LinalgToGpu LANGUAGES C CXX)

find_package(TileMLIR REQUIRED)

add_executable(linalg-to-gpu linalg-to-gpu.cpp)
target_link_libraries(linalg-to-gpu PRIVATE TileMLIR::Compiler MLIRParser)
