// Recognises SiLU as front ends spell it.

#include "Product.h"
#include "Raise.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tile;

static bool isConstant(Value value, double number) {
  APFloat found(0.0);
  return matchPattern(value, m_ConstantFloat(&found)) && found.isExactlyValue(number);
}

/// The other operand of an `Op` that has `number` on its left, or on either side if it commutes.
template <typename Op>
static Value besideConstant(Value value, double number) {
  auto op = value ? value.getDefiningOp<Op>() : nullptr;
  if (op && isConstant(op.getLhs(), number))
    return op.getRhs();
  return op && Op::template hasTrait<OpTrait::IsCommutative>() && isConstant(op.getRhs(), number)
             ? Value(op.getLhs())
             : Value();
}

static bool isNegation(Value value, Value x) {
  auto negation = value.getDefiningOp<arith::NegFOp>();
  return (negation && negation.getOperand() == x) || besideConstant<arith::SubFOp>(value, 0) == x ||
         besideConstant<arith::MulFOp>(value, -1) == x;
}

/// Whether `value` is 1 + exp(-x).
static bool isDenominator(Value value, Value x) {
  Value term = besideConstant<arith::AddFOp>(value, 1);
  auto exponential = term ? term.getDefiningOp<math::ExpOp>() : nullptr;
  return exponential && isNegation(exponential.getOperand(), x);
}

Value tile::matchSilu(Operation *op) {
  if (!isa<arith::DivFOp, arith::MulFOp>(op) || !isComputeFloat(op->getResult(0).getType()))
    return nullptr;
  if (isa<arith::DivFOp>(op))
    return isDenominator(op->getOperand(1), op->getOperand(0)) ? op->getOperand(0) : nullptr;
  for (unsigned side : {0, 1})
    if (isDenominator(besideConstant<arith::DivFOp>(op->getOperand(1 - side), 1),
                      op->getOperand(side)))
      return op->getOperand(side);
  return nullptr;
}

bool tile::raiseSilus(Block &body) {
  bool found = false;
  for (Operation &op : body)
    if (Value x = matchSilu(&op)) {
      OpBuilder builder(&op);
      op.replaceAllUsesWith(SiluOp::create(builder, op.getLoc(), x));
      found = true;
    }
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  return found;
}
