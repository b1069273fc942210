#include "tile/Compiler/Compiler.h"
#include "tile/Compiler/Pipeline.h"
#include "tile/Conversion/HostPasses.h"
#include "tile/Conversion/KernelPasses.h"
#include "tile/Transforms/TensorPasses.h"
#include "tile/Transforms/WorkgroupPasses.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"

using namespace mlir;

void mlir::tile::registerTileDialects(DialectRegistry &registry) {
  registry.insert<TileDialect, affine::AffineDialect, arith::ArithDialect,
                  bufferization::BufferizationDialect, cf::ControlFlowDialect, func::FuncDialect,
                  linalg::LinalgDialect, math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                  tensor::TensorDialect>();
  registerTileBufferizationModels(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
}

void mlir::tile::registerTilePasses() {
  registerTileTensorPasses();
  registerTileWorkgroupPasses();
  registerTileKernelPasses();
  registerTileHostPasses();
  PassPipelineRegistration<>(
      "tile-tensor-stage", "Raise, fuse and bufferize",
      [](OpPassManager &passes) { addTensorStage(passes, /*onlyTileFunctions=*/true); });
  using Pipeline = PassPipelineRegistration<PipelineOptions>;
  Pipeline("tile-workgroup-stage", "Lower fused ops to scheduled workgroup programs",
           addWorkgroupStage);
  Pipeline("tile-thread-stage", "Lower workgroup programs to kernels in the LLVM dialect",
           addThreadStage);
  Pipeline("tile-host-stage", "Compile the kernels, and lower the host code around them",
           addHostStage);
  Pipeline("tile-pipeline", "Lower linalg products and tile ops to gpu.binary and gpu.launch_func",
           buildTilePipeline);
}
