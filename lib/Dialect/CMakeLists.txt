add_tile_library(TileDialect
  FusedOps.cpp
  ShapeChecker.cpp
  TensorOps.cpp
  TileDialect.cpp
  LINK MLIRArithDialect MLIRIR MLIRMathDialect MLIRTensorDialect)
