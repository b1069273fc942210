add_tile_library(TileTensorTransforms
  Access.cpp
  BodyBuilder.cpp
  BufferizationModels.cpp
  Bufferize.cpp
  Fuse.cpp
  FusionPlan.cpp
  HostSizes.cpp
  Normalize.cpp
  SizeChecks.cpp
  TypeSupport.cpp
  Workspace.cpp
  LINK TileDialect MLIRAffineDialect MLIRBufferizationTransforms MLIRControlFlowDialect
       MLIRFuncDialect MLIRLinalgDialect MLIRMemRefDialect MLIRPass MLIRTensorTransforms)
