add_tile_library(TileToWorkgroups
  KernelWriter.cpp
  ToWorkgroups.cpp
  WriteElementwise.cpp
  WriteProduct.cpp
  WriteRouting.cpp
  LINK TileAnalysis MLIRPass)
