add_tile_library(TileDialect
  FusedOps.cpp
  Shapes.cpp
  TensorOps.cpp
  TileAttrs.cpp
  TileDialect.cpp
  TileTypes.cpp
  WorkgroupOps.cpp
  LINK TileLayout MLIRArithDialect MLIRIR MLIRMathDialect MLIRTensorDialect)
