add_tile_library(TileLinalgToTile
  GatherElementwise.cpp
  Product.cpp
  RaiseMemRefs.cpp
  RaiseTensors.cpp
  Silu.cpp
  LINK TileDialect MLIRAffineDialect MLIRFuncDialect MLIRLinalgTransforms MLIRMemRefTransforms
       MLIRPass MLIRTransforms)
