// Rewrites scalar math into arithmetic, so that no kernel calls a vendor's device library.

#include "tile/Conversion/KernelEmitter.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numbers>

using namespace mlir;
using namespace mlir::tile;

static bool isMath(Operation *op) {
  return isa<SiluOp>(op) || isa<math::MathDialect>(op->getDialect());
}

static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// Computes a 16-bit op in f32, and rounds once.
static void widen(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    if (isHalf(operand.get().getType()))
      operand.set(arith::ExtFOp::create(builder, builder.getF32Type(), operand.get()));
  Value result = op->getResult(0);
  if (Type type = result.getType(); isHalf(type)) {
    result.setType(builder.getF32Type());
    builder.setInsertionPointAfter(op);
    auto rounded = arith::TruncFOp::create(builder, type, result);
    result.replaceAllUsesExcept(rounded, rounded);
  }
}

static Value constant(ImplicitLocOpBuilder &builder, double number) {
  return arith::ConstantOp::create(builder, builder.getF32FloatAttr(static_cast<float>(number)));
}

/// The pattern that replaces an op on f32 by the value that `Build` gives.
template <typename Op, Value (*Build)(ImplicitLocOpBuilder &, Op)>
static LogicalResult expand(Op op, PatternRewriter &rewriter) {
  if (!op->getOperand(0).getType().isF32())
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Build(builder, op));
  return success();
}

static Value exp(ImplicitLocOpBuilder &builder, math::ExpOp op) {
  Value exponent =
      arith::MulFOp::create(builder, op.getOperand(), constant(builder, std::numbers::log2e));
  return math::Exp2Op::create(builder, exponent);
}

static Value log10(ImplicitLocOpBuilder &builder, math::Log10Op op) {
  Value natural = math::LogOp::create(builder, op.getOperand());
  return arith::MulFOp::create(builder, natural, constant(builder, std::numbers::log10e));
}

/// Upstream's expansion gives NaN for every negative base.
static Value power(ImplicitLocOpBuilder &builder, math::PowFOp op) {
  using Predicate = arith::CmpFPredicate;
  Value base = op.getLhs(), exponent = op.getRhs(), one = constant(builder, 1),
        zero = constant(builder, 0);
  auto test = [&](Predicate predicate, Value a, Value b) -> Value {
    return arith::CmpFOp::create(builder, predicate, a, b);
  };
  auto select = [&](Value condition, Value a, Value b) -> Value {
    return arith::SelectOp::create(builder, condition, a, b);
  };
  auto isWhole = [&](Value x) {
    return test(Predicate::OEQ, x, math::FloorOp::create(builder, x));
  };

  Value magnitude = math::AbsFOp::create(builder, base);
  Value logarithm = math::Log2Op::create(builder, magnitude);
  Value result = math::Exp2Op::create(builder, arith::MulFOp::create(builder, exponent, logarithm));
  result = select(test(Predicate::OEQ, magnitude, one), one, result);
  Value isEven = isWhole(arith::MulFOp::create(builder, exponent, constant(builder, 0.5)));
  Value ofFraction =
      select(test(Predicate::OLT, base, zero), constant(builder, std::nan("")), result);
  result =
      select(isWhole(exponent),
             select(isEven, result, math::CopySignOp::create(builder, result, base)), ofFraction);
  return select(test(Predicate::OEQ, exponent, zero), one, result);
}

static Value integerPower(ImplicitLocOpBuilder &builder, math::FPowIOp op) {
  Value exponent = builder.createOrFold<arith::SIToFPOp>(op.getType(), op.getRhs());
  return math::PowFOp::create(builder, op.getLhs(), exponent);
}

/// Whether LLVM or the emitter has instructions for the op.
static bool isDirect(Operation *op) {
  auto isFp8 = [](Type type) { return isa<FloatType>(type) && bytesOf(type) == 1; };
  if (isa<arith::TruncFOp>(op) && op->getOperand(0).getType().isF32())
    return true;
  if (!isa<YieldOp, arith::SelectOp, arith::BitcastOp, arith::ConstantOp>(op) &&
      (llvm::any_of(op->getOperandTypes(), isFp8) || llvm::any_of(op->getResultTypes(), isFp8)))
    return false;
  if (isa<SiluOp, math::Exp2Op>(op))
    return op->getResult(0).getType().isF32();
  return !isMath(op) ||
         isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp, math::CountLeadingZerosOp,
             math::CountTrailingZerosOp, math::CtPopOp, math::FloorOp, math::FmaOp,
             math::IsFiniteOp, math::IsNaNOp, math::RoundEvenOp, math::RoundOp, math::RsqrtOp,
             math::SqrtOp, math::TruncOp>(op);
}

static Value isInfinite(ImplicitLocOpBuilder &builder, math::IsInfOp op) {
  Value infinity =
      arith::ConstantOp::create(builder, builder.getFloatAttr(op.getOperand().getType(), HUGE_VAL));
  return arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ,
                               math::AbsFOp::create(builder, op.getOperand()), infinity);
}

/// Rewrites the ops whose meaning depends on their own type, or that have two results.
static LogicalResult simplify(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  SmallVector<Value, 2> results;
  if (auto both = dyn_cast<math::SincosOp>(op)) {
    results = {math::SinOp::create(builder, both.getOperand()),
               math::CosOp::create(builder, both.getOperand())};
  } else if (auto test = dyn_cast<math::IsNormalOp>(op)) {
    auto type = cast<FloatType>(test.getOperand().getType());
    Value smallest = arith::ConstantOp::create(
        builder,
        builder.getFloatAttr(type, APFloat::getSmallestNormalized(type.getFloatSemantics())));
    Value magnitude = math::AbsFOp::create(builder, test.getOperand());
    results = {arith::AndIOp::create(
        builder, math::IsFiniteOp::create(builder, magnitude),
        arith::CmpFOp::create(builder, arith::CmpFPredicate::OGE, magnitude, smallest))};
  } else if (auto truncation = dyn_cast<arith::TruncFOp>(op);
             truncation && truncation.getRoundingmode()) {
    if (arith::RoundingMode mode = *truncation.getRoundingmode();
        mode != arith::RoundingMode::to_nearest_even)
      return op->emitOpError() << "expected to round to_nearest_even on a GPU, found "
                               << stringifyRoundingMode(mode);
    truncation.removeRoundingmodeAttr();
  }
  if (!results.empty()) {
    op->replaceAllUsesWith(results);
    op->erase();
  }
  return success();
}

LogicalResult mlir::tile::expandMath(MapOp op, const Target &target) {
  for (Operation &step : llvm::make_early_inc_range(*op.getBody()))
    if (failed(simplify(&step)))
      return failure();
  for (Operation &step : llvm::make_early_inc_range(*op.getBody()))
    if (isMath(&step))
      widen(&step);
  expandFp8Casts(*op.getBody(), target);

  if (!llvm::all_of(*op.getBody(), [](Operation &step) {
        return isDirect(&step) &&
               !isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(step);
      })) {
    RewritePatternSet patterns(op.getContext());
    patterns.add(expand<math::ExpOp, exp>);
    patterns.add(expand<math::Log10Op, log10>);
    patterns.add(expand<math::FPowIOp, integerPower>);
    patterns.add(expand<math::IsInfOp, isInfinite>);
    // Small constant exponents become products first.
    patterns.add(expand<math::PowFOp, power>, /*benefit=*/0);
    populateMathAlgebraicSimplificationPatterns(patterns);
    populateMathPolynomialApproximationPatterns(
        patterns, [](StringRef name) { return name != math::ExpOp::getOperationName(); });
    math::populateExpansionPatterns(patterns,
                                    {"acosh", "asinh", "atanh", "clampf", "cosh", "sinh", "tan"});
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    (void)applyPatternsGreedily(op.getRegion(), std::move(patterns));
  }

  for (Operation &step : *op.getBody())
    if (!isDirect(&step))
      return step.emitOpError() << "has no GPU lowering for (" << step.getOperandTypes() << ") -> "
                                << step.getResultTypes();
  return success();
}
