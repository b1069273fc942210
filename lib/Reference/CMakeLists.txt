add_tile_library(TileReference
  LowerForCpu.cpp
  Reference.cpp
  SmallFloats.cpp
  LINK TileRuntime TileToLinalg
       MLIRAffineToStandard MLIRArithToLLVM MLIRArithTransforms MLIRBufferizationPipelines
       MLIRBufferizationToMemRef MLIRIndexToLLVM
       MLIRBuiltinToLLVMIRTranslation MLIRControlFlowToLLVM MLIRExecutionEngine MLIRFuncToLLVM
       MLIRLinalgTransforms MLIRLLVMToLLVMIRTranslation MLIRMathToFuncs MLIRMathToLibm
       MLIRMathToLLVM MLIRMathTransforms MLIRMemRefToLLVM MLIRReconcileUnrealizedCasts
       MLIRSCFToControlFlow MLIRSCFTransforms MLIRTensorTransforms MLIRUBToLLVM)
