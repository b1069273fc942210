add_tile_library(TileDialect
  FusedOps.cpp
  ShapeChecker.cpp
  TensorOps.cpp
  TileAttrs.cpp
  TileDialect.cpp
  TileTypes.cpp
  WorkgroupOps.cpp
  LINK TileLayout MLIRArithDialect MLIRIR MLIRMathDialect MLIRTensorDialect)
