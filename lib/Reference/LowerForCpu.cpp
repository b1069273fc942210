#include "LowerForCpu.h"

#include "SmallFloats.h"
#include "tile/Transforms/TensorPasses.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferViewFlowOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/FuncBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Transforms/RuntimeOpVerification.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/AllocationOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/RuntimeOpVerification.h"
#include "mlir/Dialect/Tensor/Transforms/SubsetInsertionOpInterfaceImpl.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

// Linalg's Passes.h brings a function `mlir::tile`, which clashes with our namespace.
namespace mlir {
#define GEN_PASS_DECL_CONVERTELEMENTWISETOLINALGPASS
#define GEN_PASS_DECL_CONVERTLINALGTOLOOPSPASS
#include "mlir/Dialect/Linalg/Passes.h.inc"
} // namespace mlir

using namespace mlir;
using namespace mlir::tile;

static void loadDialects(MLIRContext &context) {
  DialectRegistry registry;
  arith::registerBufferDeallocationOpInterfaceExternalModels(registry);
  arith::registerBufferViewFlowOpInterfaceExternalModels(registry);
  arith::registerBufferizableOpInterfaceExternalModels(registry);
  bufferization::func_ext::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
  memref::registerAllocationOpInterfaceExternalModels(registry);
  scf::registerBufferDeallocationOpInterfaceExternalModels(registry);
  scf::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
  tensor::registerSubsetOpInterfaceExternalModels(registry);
  context.appendDialectRegistry(registry);
  context.loadDialect<LLVM::LLVMDialect, tensor::TensorDialect, ub::UBDialect>();
}

/// Upstream's expand-strided-metadata crashes where one dimension becomes two dynamic ones.
static void replaceByReshape(tensor::ExpandShapeOp op) {
  if (op.getOutputShape().size() < 2)
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value shape = tensor::FromElementsOp::create(
      builder, getValueOrCreateConstantIndexOp(builder, op.getLoc(), op.getMixedOutputShape()));
  op.replaceAllUsesWith(
      tensor::ReshapeOp::create(builder, op.getType(), op.getSrc(), shape).getResult());
  op.erase();
}

static LogicalResult lowerToBuffers(ModuleOp module) {
  module.walk(replaceByReshape);
  bufferization::OneShotBufferizePassOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.functionBoundaryTypeConversion = bufferization::LayoutMapOption::IdentityLayoutMap;

  PassManager passes(module.getContext());
  passes.addPass(createConvertTileToLinalg());
  passes.addPass(createConvertElementwiseToLinalgPass());
  passes.addPass(createGenerateRuntimeVerificationPass());
  passes.addPass(bufferization::createOneShotBufferizePass(options));
  passes.addPass(createCSEPass());
  bufferization::buildBufferDeallocationPipeline(passes);
  passes.addPass(createConvertBufferizationToMemRefPass());
  return passes.run(module);
}

/// Blocks a product for the caches, and makes N the inner loop, which LLVM then vectorizes. Each
/// sum keeps its order.
static void lowerProduct(linalg::MatmulOp matmul) {
  Location loc = matmul.getLoc();
  OpBuilder builder(matmul);
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, value);
  };
  Value lhs = matmul.getInputs()[0], rhs = matmul.getInputs()[1], sums = matmul.getOutputs()[0];

  // Loops run over (M, K, N).
  SmallVector<Value> zeros(3, index(0)), ones(3, index(1));
  SmallVector<Value> tileSizes = {index(64), index(16), index(1024)};
  SmallVector<Value> sizes = {memref::DimOp::create(builder, loc, lhs, 0),
                              memref::DimOp::create(builder, loc, lhs, 1),
                              memref::DimOp::create(builder, loc, rhs, 1)};
  auto enterLoops = [&](ValueRange begins, ValueRange ends, ValueRange steps) {
    scf::LoopNest nest = scf::buildLoopNest(builder, loc, begins, ends, steps);
    builder.setInsertionPointToStart(nest.loops.back().getBody());
    return llvm::map_to_vector(nest.loops, [](scf::ForOp loop) { return loop.getInductionVar(); });
  };
  SmallVector<Value> begins = enterLoops(zeros, sizes, tileSizes), ends;
  for (auto [begin, tileSize, size] : llvm::zip_equal(begins, tileSizes, sizes))
    ends.push_back(arith::MinSIOp::create(
        builder, loc, arith::AddIOp::create(builder, loc, begin, tileSize), size));
  SmallVector<Value> position = enterLoops(begins, ends, ones);

  Value m = position[0], k = position[1], n = position[2];
  auto load = [&](Value matrix, Value row, Value column) {
    return memref::LoadOp::create(builder, loc, matrix, ValueRange{row, column});
  };
  Value left = load(lhs, m, k);
  Value product = arith::MulFOp::create(builder, loc, left, load(rhs, k, n));
  Value sum = arith::AddFOp::create(builder, loc, load(sums, m, n), product);
  memref::StoreOp::create(builder, loc, sum, sums, ValueRange{m, n});
  matmul.erase();
}

/// Upstream has no lowering of `math.isinf` and `math.isnormal`.
static void expandClassification(Operation *op) {
  if (!isa<math::IsInfOp, math::IsNormalOp>(op))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value magnitude = math::AbsFOp::create(builder, op->getOperand(0));
  const llvm::fltSemantics &format = cast<FloatType>(magnitude.getType()).getFloatSemantics();
  auto compare = [&](arith::CmpFPredicate predicate, const APFloat &bound) -> Value {
    Value constant =
        arith::ConstantOp::create(builder, builder.getFloatAttr(magnitude.getType(), bound));
    return arith::CmpFOp::create(builder, predicate, magnitude, constant);
  };
  using enum arith::CmpFPredicate;
  op->getResult(0).replaceAllUsesWith(
      isa<math::IsInfOp>(op)
          ? compare(OGT, APFloat::getLargest(format))
          : arith::AndIOp::create(builder, compare(OGE, APFloat::getSmallestNormalized(format)),
                                  compare(OLE, APFloat::getLargest(format))));
  op->erase();
}

static LogicalResult lowerToBranches(ModuleOp module) {
  module.walk([](linalg::MatmulOp matmul) {
    auto isF32 = [](Type type) { return getElementTypeOrSelf(type).isF32(); };
    if (!matmul.hasUserDefinedMaps() && llvm::all_of(matmul->getOperandTypes(), isF32))
      lowerProduct(matmul);
  });
  // A copy between strided memrefs would call a runtime library.
  module.walk([](memref::CopyOp copy) {
    OpBuilder builder(copy);
    linalg::CopyOp::create(builder, copy.getLoc(), copy.getSource(), copy.getTarget());
    copy.erase();
  });
  module.walk(expandClassification);
  emulateSmallFloats(module);

  PassManager passes(module.getContext());
  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(math::createMathExpandOpsPass({{"clampf", "rsqrt"}}));
  passes.addPass(createConvertMathToFuncs());
  passes.addPass(createCSEPass());
  passes.addPass(createSCFToControlFlowPass());
  return passes.run(module);
}

/// Upstream's messages quote the op, and give the reason on a line that starts with "^ ".
static StringRef getReason(StringRef message) {
  StringRef reason = message.split("\n^ ").second.split('\n').first;
  return reason.empty() ? message : reason;
}

static void lowerAssertions(func::FuncOp func, Assertions &assertions) {
  SmallVector<cf::AssertOp> ops;
  func.walk([&](cf::AssertOp op) { ops.push_back(op); });
  if (ops.empty())
    return;

  // Temporaries leak on this path, which is taken once before the caller reports an error.
  ImplicitLocOpBuilder builder(func.getLoc(), func.getContext());
  Block *exit =
      builder.createBlock(&func.getBody(), func.end(), builder.getI64Type(), func.getLoc());
  LLVM::StoreOp::create(builder, exit->getArgument(0),
                        createHostPointer(builder, func.getLoc(), &assertions.failed));
  func::ReturnOp::create(builder, llvm::map_to_vector(func.getResultTypes(), [&](Type type) {
                           return ub::PoisonOp::create(builder, type).getResult();
                         }));

  for (cf::AssertOp op : llvm::reverse(ops)) {
    Block *before = op->getBlock();
    Block *after = before->splitBlock(op);
    builder.setInsertionPointToEnd(before);
    Value index = arith::ConstantIntOp::create(builder, std::ssize(assertions.messages), 64);
    cf::CondBranchOp::create(builder, op.getArg(), after, exit, index);
    assertions.messages.emplace_back(op.getLoc(), getReason(op.getMsg()));
    op.erase();
  }
}

static LogicalResult lowerToLlvm(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  converter.addConversion([&](FloatType type) -> Type {
    return isSmallFloat(type) ? Type(IntegerType::get(context, type.getWidth())) : type;
  });

  RewritePatternSet patterns(context);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  // The C library is the more accurate where both apply.
  populateMathToLibmConversionPatterns(patterns, /*benefit=*/2);
  populateMathToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);

  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  if (failed(applyFullConversion(module, target, std::move(patterns))))
    return failure();
  PassManager passes(context);
  passes.addPass(createReconcileUnrealizedCastsPass());
  return passes.run(module);
}

LogicalResult tile::lowerForCpu(ModuleOp module, Assertions &assertions) {
  loadDialects(*module.getContext());
  if (failed(lowerToBuffers(module)) || failed(lowerToBranches(module)))
    return failure();
  for (auto func : module.getOps<func::FuncOp>())
    lowerAssertions(func, assertions);
  return lowerToLlvm(module);
}
