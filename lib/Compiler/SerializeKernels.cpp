// The tile-serialize-kernels pass. Upstream's gpu-module-to-binary would need a ROCm installation
// to link an HSACO, and would optimise the kernels differently from `compile`.

#include "Backend.h"
#include "tile/Analysis/Kernel.h"
#include "tile/Conversion/HostPasses.h"
#include "tile/Dialect/TileDialect.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILESERIALIZEKERNELS
#include "tile/Conversion/HostPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static LogicalResult serialize(gpu::GPUModuleOp kernels, const Target &target, bool cubin) {
  if (!kernels.getOps<gpu::GPUFuncOp>().empty())
    return kernels.emitOpError(
        "expected kernels in the LLVM dialect, found 'gpu.func'; run --tile-kernels-to-llvm first");
  bool nvidia = target.vendor == Vendor::Nvidia, isPtx = nvidia && !cubin;
  FailureOr<std::unique_ptr<DeviceModule>> device =
      DeviceModule::translate(kernels, target, kernels.getLoc());
  if (failed(device))
    return failure();
  FailureOr<std::string> code = isPtx ? (*device)->assembly() : (*device)->binary();
  if (failed(code))
    return failure();

  constexpr int kOptimizationLevel = 3;
  MLIRContext *context = kernels.getContext();
  OpBuilder builder(kernels);
  Attribute chip =
      nvidia ? Attribute(NVVM::NVVMTargetAttr::get(context, kOptimizationLevel,
                                                   "nvptx64-nvidia-cuda", target.name))
             : ROCDL::ROCDLTargetAttr::get(context, kOptimizationLevel, "amdgcn-amd-amdhsa",
                                           target.name, "", /*abiVersion=*/"500");
  // Without this property upstream has the driver compile PTX unoptimised.
  DictionaryAttr properties = isPtx ? builder.getDictionaryAttr(builder.getNamedAttr(
                                          "O", builder.getI32IntegerAttr(kOptimizationLevel)))
                                    : nullptr;
  Attribute object = gpu::ObjectAttr::get(
      chip, isPtx ? gpu::CompilationTarget::Assembly : gpu::CompilationTarget::Binary,
      builder.getStringAttr(*code), properties);
  auto binary = gpu::BinaryOp::create(builder, kernels.getLoc(), kernels.getName(),
                                      /*offloadingHandler=*/nullptr, ArrayRef(object));
  binary->setAttr(TileDialect::kTargetAttr, builder.getStringAttr(target.name));
  kernels.erase();
  return success();
}

namespace {

struct SerializeKernels : tile::impl::TileSerializeKernelsBase<SerializeKernels> {
  using Base::Base;

  void runOnOperation() override {
    for (auto kernels : llvm::make_early_inc_range(getOperation().getOps<gpu::GPUModuleOp>())) {
      const Target *target = targetOf(kernels);
      if (target && failed(serialize(kernels, *target, cubin)))
        return signalPassFailure();
    }
  }
};

} // namespace
