add_tile_library(TileToAMDGPU
  TileToAMDGPU.cpp
  LINK TileToThreads MLIRAMDGPUDialect MLIRPass MLIRROCDLDialect)
