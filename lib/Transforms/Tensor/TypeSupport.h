// Which functions the tensor passes take, and which values those may hold.

#ifndef TILE_LIB_TRANSFORMS_TENSOR_TYPESUPPORT_H
#define TILE_LIB_TRANSFORMS_TENSOR_TYPESUPPORT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile {

/// Whether `op` takes or gives a tensor.
bool touchesTensors(Operation *op);
bool isTileOpOnTensors(Operation *op);

/// Whether `predicate` is true of an op anywhere in `func`.
bool holdsOp(func::FuncOp func, function_ref<bool(Operation *)> predicate);

/// Checks that `type` is a ranked tensor that kernels can hold, within the limits.
LogicalResult checkTensorType(Location loc, Type type);

/// Checks that `func` is one block that takes and returns only such tensors.
LogicalResult checkSignature(func::FuncOp func);

/// What a kernel writes to give a function's result: the result itself, or what it is a reshape of.
Value getWrittenTensor(Value result);

/// What a kernel writes to give `part`, an operand of a `tensor.concat`: the part itself, or the
/// tensor that it is made of by adding the joined dimension, as when tensors are stacked.
Value getWrittenPart(OpOperand &part);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_TYPESUPPORT_H
