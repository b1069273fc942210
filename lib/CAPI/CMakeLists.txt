add_library(TileCRuntime STATIC HostCalls.cpp Runtime.cpp)
# A project that has only C links with a driver that does not add the C++ library.
target_link_libraries(TileCRuntime PRIVATE TileRuntime $<INSTALL_INTERFACE:stdc++>)

add_tile_library(TileCCompiler
  Compiler.cpp
  LINK TileCompiler TileCRuntime MLIRParser)
