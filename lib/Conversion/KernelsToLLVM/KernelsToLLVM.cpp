// Upstream's conversions of gpu.func turn math into calls to libdevice or ocml, so this pass picks
// the patterns itself.

#include "tile/Analysis/Kernel.h"
#include "tile/Conversion/KernelPasses.h"
#include "tile/Dialect/TileDialect.h"
#include "tile/Target/Target.h"

#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/BasicPtxBuilderInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEKERNELSTOLLVM
#include "tile/Conversion/KernelPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// A plain function that is still a kernel, with its tensor maps passed by value.
static void makePlainFunction(gpu::GPUFuncOp kernel, Vendor vendor) {
  constexpr int kMapBytes = 128, kMapAlignment = 64;
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  auto function = func::FuncOp::create(builder, kernel.getName(), kernel.getFunctionType());
  function->setDiscardableAttrs(kernel->getDiscardableAttrDictionary());
  function->setAttr(vendor == Vendor::Nvidia ? "nvvm.kernel" : "rocdl.kernel",
                    builder.getUnitAttr());
  if (auto maps = dyn_cast_or_null<DenseI32ArrayAttr>(function->removeAttr(kTensorMapsAttr)))
    for (int32_t index : maps.asArrayRef()) {
      function.setArgAttr(index, LLVM::LLVMDialect::getByValAttrName(),
                          TypeAttr::get(LLVM::LLVMArrayType::get(builder.getI8Type(), kMapBytes)));
      function.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                          builder.getI64IntegerAttr(kMapAlignment));
      function.setArgAttr(index, "nvvm.grid_constant", builder.getUnitAttr());
    }
  function.getBody().takeBody(kernel.getBody());
  for (Block &block : function.getBody())
    if (auto exit = dyn_cast<gpu::ReturnOp>(block.getTerminator())) {
      builder.setInsertionPoint(exit);
      func::ReturnOp::create(builder);
      exit.erase();
    }
  kernel.erase();
}

namespace {

struct KernelsToLLVM : tile::impl::TileKernelsToLLVMBase<KernelsToLLVM> {
  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    const Target *target = targetOf(module);
    if (!target)
      return;
    for (auto kernel : llvm::make_early_inc_range(module.getOps<gpu::GPUFuncOp>()))
      makePlainFunction(kernel, target->vendor);

    // Here, and not as a pass, so that a host's own modules are left alone.
    IRRewriter rewriter(module);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, module);

    LowerToLLVMOptions options(&getContext());
    options.useBarePtrCallConv = true;
    LLVMTypeConverter types(&getContext(), options);
    RewritePatternSet patterns(&getContext());
    if (target->vendor == Vendor::Nvidia) {
      nvgpu::populateCommonGPUTypeAndAttributeConversions(types);
      // Nothing waits on the token of an async copy.
      types.addConversion([&](Type type) -> std::optional<Type> {
        if (type.getDialect().getNamespace() == "nvgpu")
          return IntegerType::get(&getContext(), 32);
        return std::nullopt;
      });
      populateNVGPUToNVVMConversionPatterns(types, patterns);
      populateNVVMToLLVMConversionPatterns(patterns);
    } else {
      amdgpu::populateCommonGPUTypeAndAttributeConversions(types);
      populateAMDGPUToROCDLConversionPatterns(types, patterns,
                                              *amdgpu::Chipset::parse(target->name));
    }
    populateSCFToControlFlowConversionPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    ub::populateUBToLLVMConversionPatterns(types, patterns);
    populateFinalizeMemRefToLLVMConversionPatterns(types, patterns);
    populateFuncToLLVMConversionPatterns(types, patterns);
    populateMathToLLVMConversionPatterns(types, patterns);
    populateVectorToLLVMConversionPatterns(types, patterns);

    ConversionTarget legal(getContext());
    legal.addLegalDialect("llvm", "rocdl");
    legal.addLegalOp<gpu::GPUModuleOp, UnrealizedConversionCastOp>();
    // The ops that LLVM has no intrinsic for become inline PTX.
    legal.addDynamicallyLegalDialect(
        [](Operation *op) {
          auto ptx = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
          return !ptx || ptx.hasIntrinsic();
        },
        "nvvm");
    if (failed(applyFullConversion(module, legal, std::move(patterns))))
      return signalPassFailure();
    SmallVector<UnrealizedConversionCastOp> casts;
    module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
    reconcileUnrealizedCasts(casts);
  }
};

} // namespace
