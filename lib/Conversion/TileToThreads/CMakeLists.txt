add_tile_library(TileToThreads
  ColumnWalk.cpp
  EmitMap.cpp
  EmitMemory.cpp
  EmitMma.cpp
  EmitRing.cpp
  EmitSortSlots.cpp
  EmitTileLoop.cpp
  ExpandFp8.cpp
  ExpandMath.cpp
  GlobalAddresses.cpp
  KernelEmitter.cpp
  Prepare.cpp
  ReadAhead.cpp
  RowLookup.cpp
  LINK TileAnalysis MLIRArithTransforms MLIRControlFlowDialect MLIRGPUDialect MLIRLLVMDialect
       MLIRMathTransforms MLIRTransformUtils MLIRVectorDialect)
