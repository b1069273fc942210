add_tile_library(TileToNVGPU
  AmpereEmitter.cpp
  HopperEmitter.cpp
  Prefetch.cpp TensorCopies.cpp TileQueue.cpp
  TileToNVGPU.cpp
  WarpgroupMma.cpp Wgmma.cpp
  LINK TileToThreads MLIRNVGPUDialect MLIRNVVMDialect MLIRPass)
