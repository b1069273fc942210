// What a kernel loads to compute a product: gathers and transposes cost it nothing.

#ifndef TILE_LIB_TRANSFORMS_TENSOR_PRODUCTS_H
#define TILE_LIB_TRANSFORMS_TENSOR_PRODUCTS_H

#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/TensorOps.h"

namespace mlir::tile {

/// One operand of a product, as the kernel finds it in memory.
struct ProductOperand {
  Value tensor;
  /// Set if the kernel gathers the rows of `tensor` and of `scale`.
  Value rows;
  Value scale;

  bool operator==(const ProductOperand &) const = default;
};

ProductOperand getLhsFactor(GroupedGemmOp op);

/// With `rows`, the operand is the transpose of the gathered rows.
ProductOperand getLhsFactor(RaggedKGemmOp op);
ProductOperand getRhsFactor(RaggedKGemmOp op);

/// The tensors that must be in memory for `op`, a product or any other op that loads for itself.
SmallVector<Value> getLoadedTensors(Operation *op);

/// Whether `op` does nothing but put the dimensions of one input in another order.
bool isTransposition(ElementwiseOp op);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_PRODUCTS_H
