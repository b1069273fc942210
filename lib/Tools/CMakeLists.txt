# These loop over every element of a tensor, in debug builds too.
add_library(TileHarness STATIC GuardedCall.cpp HostTensors.cpp)
target_link_libraries(TileHarness PUBLIC TileUpstream TileRuntime MLIRIR)
target_compile_options(TileHarness PRIVATE -O2)

add_tile_library(TileRunTool
  Inputs.cpp
  Npy.cpp
  Runner.cpp
  SizeSolver.cpp
  TileRun.cpp
  LINK MLIRParser TileCompiler TileDialect TileHarness TileReference TileSimulator)
