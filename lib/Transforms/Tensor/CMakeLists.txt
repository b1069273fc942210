add_tile_library(TileTensorTransforms
  Access.cpp
  BodyBuilder.cpp
  BufferizationModels.cpp
  Bufferize.cpp
  Epilogues.cpp
  Fuse.cpp
  FusionPlan.cpp
  HostSizes.cpp
  Normalize.cpp
  Products.cpp
  SizeChecks.cpp
  TypeSupport.cpp
  Workspace.cpp
  LINK TileDialect MLIRAffineDialect MLIRAnalysis MLIRArithTransforms
       MLIRBufferizationTransforms MLIRControlFlowTransforms
       MLIRFuncDialect MLIRLinalgDialect MLIRMemRefDialect MLIRPass MLIRTensorTransforms)
