add_tile_library(TileToLinalg
  Products.cpp
  Routing.cpp
  TileToLinalg.cpp
  LINK TileDialect MLIRControlFlowDialect MLIRLinalgDialect MLIRPass MLIRSCFDialect)
