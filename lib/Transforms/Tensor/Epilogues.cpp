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
  // For each matrix that an epilogue reads from memory, a value that it computes from it.
  DenseMap<Value, Value> readFor;
  auto shapeOf = [](Value tensor) { return cast<ShapedType>(tensor.getType()).getShape(); };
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
    if (auto elementwise = dyn_cast<ElementwiseOp>(op); elementwise && op.getNumResults() == 1) {
      Value result = op.getResult(0);
      for (Value input : elementwise.getInputs()) {
        if (epilogues.contains(input) || shapeOf(input) != shapeOf(result))
          continue;
        // A value that needs no product can still join one whose epilogue has loaded its input.
        if (epilogues.contains(result)) {
          readFor[input] = result;
        } else if (Value sibling = readFor.lookup(input);
                   sibling && depth < depths.lookup(sibling)) {
          depth = depths.lookup(sibling);
          epilogues.try_emplace(result, epilogues.lookup(sibling));
        }
      }
    }
    for (Value result : op.getResults())
      depths[result] = depth;
  }
  return epilogues;
}
