#include "Emitters.h"

#include "tile/Conversion/KernelPasses.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CONVERTTILETONVGPU
#include "tile/Conversion/KernelPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

struct ConvertTileToNVGPU : tile::impl::ConvertTileToNVGPUBase<ConvertTileToNVGPU> {
  void runOnOperation() override {
    auto factory = [](const Kernel &kernel,
                      gpu::GPUFuncOp function) -> std::unique_ptr<KernelEmitter> {
      if (kernel.target.hasTensorCopies)
        return std::make_unique<HopperEmitter>(kernel, function);
      return std::make_unique<AmpereEmitter>(kernel, function);
    };
    if (failed(KernelEmitter::convert(getOperation(), Vendor::Nvidia, factory)))
      signalPassFailure();
  }
};

} // namespace
