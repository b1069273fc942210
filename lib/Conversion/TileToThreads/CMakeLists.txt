add_tile_library(TileToThreads
  EmitMap.cpp
  EmitMemory.cpp
  EmitMma.cpp
  EmitRing.cpp
  EmitTileLoop.cpp
  ExpandMath.cpp
  KernelEmitter.cpp
  Prepare.cpp
  LINK TileAnalysis MLIRArithTransforms MLIRControlFlowDialect MLIRGPUDialect MLIRLLVMDialect
       MLIRMathTransforms MLIRTransformUtils MLIRVectorDialect)
