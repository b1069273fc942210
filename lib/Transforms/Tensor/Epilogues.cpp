// A value's depth is the most grouped products on any path to it. What is shallower than a product
// cannot depend on it, which is all that a product's kernel needs to know of its other inputs.

#include "Epilogues.h"

#include "Products.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tile;

Epilogues tile::findEpilogues(Block &block) {
  Epilogues epilogues;
  DenseMap<Value, unsigned> depths;
  DenseMap<std::tuple<Value, Value, unsigned>, Operation *> firstProducts;
  for (Operation &op : block) {
    unsigned depth = 0;
    for (Value operand : op.getOperands())
      depth = std::max(depth, depths.lookup(operand));

    if (auto product = dyn_cast<GroupedGemmOp>(op)) {
      std::tuple<Value, Value, unsigned> key(product.getLhs(), product.getEnds(), ++depth);
      epilogues[product] = firstProducts.try_emplace(key, product).first->second;
    } else if (isa<ElementwiseOp, tensor::ExtractSliceOp, tensor::CastOp>(op) &&
               op.getNumResults() == 1) {
      SmallVector<Operation *> deepest;
      for (Value operand : op.getOperands())
        if (depths.lookup(operand) == depth)
          deepest.push_back(epilogues.lookup(operand));
      if (deepest.front() && llvm::all_equal(deepest))
        epilogues[op.getResult(0)] = deepest.front();
    }
    for (Value result : op.getResults())
      depths[result] = depth;
  }
  return epilogues;
}
