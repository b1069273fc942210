find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
add_tile_library(TileCompiler
  Assemble.cpp
  Backend.cpp
  Compiler.cpp
  Manifest.cpp
  Pipeline.cpp
  Registration.cpp
  Report.cpp
  SerializeKernels.cpp
  LINK TileKernelsToLLVM TileLinalgToTile TileRuntime TileTensorTransforms TileToAMDGPU TileToHost
       TileToLinalg TileToNVGPU TileWorkgroupTransforms
       MLIRAffineUtils MLIRBuiltinToLLVMIRTranslation MLIRGPUToLLVMIRTranslation
       MLIRLLVMToLLVMIRTranslation MLIRNVVMToLLVMIRTranslation MLIRROCDLToLLVMIRTranslation
       MLIRTargetLLVMIRExport MLIRTensorInferTypeOpInterfaceImpl MLIRTransforms lldCommon lldELF)
# Assemble.cpp keeps LLD from resetting the host's command-line options.
target_link_options(TileCompiler INTERFACE
  LINKER:--wrap=_ZN4llvm2cl25ResetAllOptionOccurrencesEv,--undefined=__wrap__ZN4llvm2cl25ResetAllOptionOccurrencesEv)
