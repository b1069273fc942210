add_tile_library(TileToHost
  LowerHost.cpp
  LINK TileAnalysis MLIRControlFlowDialect MLIRGPUDialect MLIRLLVMDialect MLIRPass)
