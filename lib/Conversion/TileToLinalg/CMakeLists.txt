add_tile_library(TileToLinalg
  TileToLinalg.cpp
  LINK TileDialect MLIRControlFlowDialect MLIRLinalgDialect MLIRPass MLIRSCFDialect)
