add_tile_library(TileAnalysis
  Accesses.cpp
  ElementwiseTiling.cpp
  Facts.cpp
  Kernel.cpp
  ProductView.cpp
  SharedMemory.cpp
  LINK TileDialect TileTarget MLIRFuncDialect MLIRMemRefDialect MLIRSCFDialect)
