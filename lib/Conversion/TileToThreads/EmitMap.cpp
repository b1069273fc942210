// Arithmetic on the registers of a fragment.

#include "tile/Conversion/KernelEmitter.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::tile;

Value KernelEmitter::silu(Value x, bool precise) {
  auto constant = [&](double number) -> Value {
    return arith::ConstantOp::create(builder, builder.getF32FloatAttr(static_cast<float>(number)));
  };
  auto times = [&](Value a, Value b) -> Value { return arith::MulFOp::create(builder, a, b); };
  auto less = [&](Value a, Value b) -> Value {
    return arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, a, b);
  };
  auto overOnePlus = [&](Value a, Value b) {
    return times(a, reciprocal(arith::AddFOp::create(builder, b, constant(1))));
  };

  // Far below this the result is zero, and -inf would otherwise be multiplied by zero.
  Value floor = constant(-256);
  Value finite = arith::SelectOp::create(builder, less(x, floor), floor, x);
  if (!precise)
    return overOnePlus(finite, exp2(times(x, constant(-std::numbers::log2e))));
  // exp(-x) overflows below -88, where the result is still a normal f32. Its square root does not.
  Value root = exp2(times(math::AbsFOp::create(builder, x), constant(-std::numbers::log2e / 2)));
  Value scaled = overOnePlus(finite, times(root, root));
  return arith::SelectOp::create(builder, less(x, constant(0)), times(times(scaled, root), root),
                                 scaled);
}

/// Whether the op lets an approximate reciprocal stand in for an f32 division.
static bool isRoughDivision(Operation *op) {
  auto division = dyn_cast<arith::DivFOp>(op);
  return division && division.getType().isF32() &&
         bitEnumContainsAll(division.getFastmath(),
                            arith::FastMathFlags::arcp | arith::FastMathFlags::afn);
}

void KernelEmitter::emitMap(MapOp op) {
  bool precise = bytesOf(op.getType().getElementType()) > 2;
  Registers results;
  for (int number = 0; number < count(op.getType().getLayout().getValue().registers); ++number) {
    IRMapping values;
    for (auto [argument, input] : llvm::zip_equal(op.getBody()->getArguments(), op.getInputs()))
      values.map(argument, fragments[input][number]);
    for (Operation &step : op.getBody()->without_terminator()) {
      if (isa<SiluOp>(step))
        values.map(step.getResult(0), silu(values.lookup(step.getOperand(0)), precise));
      else if (isa<math::Exp2Op>(step))
        values.map(step.getResult(0), exp2(values.lookup(step.getOperand(0))));
      else if (isRoughDivision(&step))
        values.map(step.getResult(0), builder.createOrFold<arith::MulFOp>(
                                          values.lookup(step.getOperand(0)),
                                          reciprocal(values.lookup(step.getOperand(1)))));
      else if (isa<arith::TruncFOp>(step) && bytesOf(step.getResult(0).getType()) == 1)
        values.map(step.getResult(0),
                   saturateToFp8(values.lookup(step.getOperand(0)), step.getResult(0).getType()));
      else
        builder.clone(step, values);
    }
    results.push_back(values.lookup(op.getBody()->getTerminator()->getOperand(0)));
  }
  fragments[op] = std::move(results);
}

void KernelEmitter::emitRowPeak(RowPeakOp op) {
  const RegisterLayout &layout = op.getType().getLayout().getValue();
  Value zero = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
  Int columns = scalar(op.getColumns()), firstColumn = threadPosition(layout)[kColumn];
  bool whole = columns.known().value_or(0) >= op.getType().getColumns();
  DenseMap<int, Value> peaks;
  for (auto [number, value] : llvm::enumerate(fragments[op.getSource()])) {
    auto [row, column] = locate(layout.registers, static_cast<int>(number));
    Value magnitude = math::AbsFOp::create(builder, value);
    if (!whole)
      magnitude =
          arith::SelectOp::create(builder, firstColumn + column < columns.toI32(), magnitude, zero);
    Value &peak = peaks[row];
    peak = peak ? arith::MaximumFOp::create(builder, peak, magnitude) : magnitude;
  }

  DenseMap<int, Value> shared;
  Registers results;
  for (int number = 0; number < count(layout.registers); ++number) {
    int row = locate(layout.registers, number)[kRow];
    Value &peak = shared[row];
    if (!peak) {
      // Magnitudes order as their bits do, with NaN on top.
      Int bits(builder, arith::BitcastOp::create(builder, builder.getI32Type(), peaks[row]));
      for (auto [bit, factor] : llvm::enumerate(splitIntoBits(layout.lanes)))
        if (factor.dim == kColumn && factor.step != 0)
          bits = bits.max(shuffle(bits, Int(builder, lane) ^ (int64_t{1} << bit)));
      peak = arith::BitcastOp::create(builder, builder.getF32Type(), bits);
    }
    results.push_back(peak);
  }
  fragments[op] = std::move(results);
}
