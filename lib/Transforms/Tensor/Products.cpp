#include "Products.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

static ProductOperand seeThroughGather(Value operand) {
  if (auto gather = operand.getDefiningOp<GatherRowsOp>())
    return {gather.getInput(), gather.getRows(), {}};
  return {operand, {}, {}};
}

ProductOperand tile::getLhsFactor(GroupedGemmOp op) {
  ProductOperand lhs = seeThroughGather(op.getLhs());
  if (!op.getLhsScale())
    return lhs;
  ProductOperand scale = seeThroughGather(op.getLhsScale());
  if (lhs.rows != scale.rows)
    return {op.getLhs(), {}, op.getLhsScale()};
  return {lhs.tensor, lhs.rows, scale.tensor};
}

ProductOperand tile::getLhsFactor(RaggedKGemmOp op) {
  auto transpose = op.getLhs().getDefiningOp<ElementwiseOp>();
  if (transpose && isTransposition(transpose))
    if (ProductOperand gathered = seeThroughGather(transpose.getInputs().front()); gathered.rows)
      return gathered;
  return {op.getLhs(), {}, {}};
}

ProductOperand tile::getRhsFactor(RaggedKGemmOp op) { return seeThroughGather(op.getRhs()); }

SmallVector<Value> tile::getLoadedTensors(Operation *op) {
  using Tensors = SmallVector<Value>;
  Tensors tensors =
      TypeSwitch<Operation *, Tensors>(op)
          .Case([](GroupedGemmOp product) -> Tensors {
            auto [lhs, rows, scale] = getLhsFactor(product);
            return {lhs,
                    rows,
                    scale,
                    product.getWeights(),
                    product.getWeightScale(),
                    product.getEnds()};
          })
          .Case([](RaggedKGemmOp product) -> Tensors {
            ProductOperand lhs = getLhsFactor(product), rhs = getRhsFactor(product);
            return {lhs.tensor, lhs.rows, rhs.tensor, rhs.rows, product.getEnds()};
          })
          .Case([](DestinationStyleOpInterface fused) { return fused.getDpsInputs(); })
          .Default([](Operation *other) { return Tensors(other->getOperands()); });
  llvm::erase(tensors, Value());
  return tensors;
}

bool tile::isTransposition(ElementwiseOp op) {
  Block &body = *op.getBody();
  return op.getInputs().size() == 1 && !op.getInitScale() && op.getInputMap(0).isPermutation() &&
         !op.getInputMap(0).isIdentity() &&
         body.getTerminator()->getOperand(0) == body.getArgument(0);
}
