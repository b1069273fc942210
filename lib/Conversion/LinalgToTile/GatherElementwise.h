// Upstream's linalg transforms bring the function mlir::tile, so no file can use both them and our
// namespace. This header is outside it.

#ifndef TILE_LIB_CONVERSION_LINALGTOTILE_GATHERELEMENTWISE_H
#define TILE_LIB_CONVERSION_LINALGTOTILE_GATHERELEMENTWISE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile_detail {

/// Turns each chain of elementwise ops on tensors into one `linalg.generic`.
void gatherElementwiseOps(func::FuncOp function);

/// Takes each `tensor.dim` back to the arguments, and drops the ops that only it kept alive.
void resolveSizes(func::FuncOp function);

} // namespace mlir::tile_detail

#endif // TILE_LIB_CONVERSION_LINALGTOTILE_GATHERELEMENTWISE_H
