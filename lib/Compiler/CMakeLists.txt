add_tile_library(TilePipeline
  Pipeline.cpp
  Registration.cpp
  LINK TileKernelsToLLVM TileTensorTransforms TileToAMDGPU TileToLinalg TileToNVGPU
       TileWorkgroupTransforms MLIRBuiltinToLLVMIRTranslation MLIRGPUToLLVMIRTranslation
       MLIRLLVMToLLVMIRTranslation MLIRNVVMToLLVMIRTranslation MLIRROCDLToLLVMIRTranslation
       MLIRTransforms)

find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
add_tile_library(TileCompiler
  Assemble.cpp
  Backend.cpp
  Compiler.cpp
  Manifest.cpp
  Report.cpp
  LINK TilePipeline TileRuntime MLIRAffineUtils MLIRTargetLLVMIRExport lldCommon lldELF)
