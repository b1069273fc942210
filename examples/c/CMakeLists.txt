cmake_minimum_required(VERSION 3.24)
project(RunDemo LANGUAGES C)

find_package(TileMLIR REQUIRED COMPONENTS Runtime)

add_executable(run-demo run-demo.c)
target_link_libraries(run-demo PRIVATE TileMLIR::CRuntime m)
