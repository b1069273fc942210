add_tile_library(TileLinalgToTile
  GatherElementwise.cpp
  Product.cpp
  RaiseMemRefs.cpp
  RaiseTensors.cpp
  Silu.cpp
  LINK TileAnalysis MLIRAffineDialect MLIRFuncDialect MLIRLinalgTransforms MLIRMemRefTransforms
       MLIRPass MLIRTransforms)
