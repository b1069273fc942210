#ifndef TILE_LIB_TRANSFORMS_TENSOR_HOSTSIZES_H
#define TILE_LIB_TRANSFORMS_TENSOR_HOSTSIZES_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::tile {

/// Expresses the sizes of a function's tensors through those of its arguments, so that the host can
/// compute them before any kernel runs. The arithmetic goes to a prologue, which the destructor
/// puts at the start of the function. No op may be erased until then.
class HostSizes {
public:
  explicit HostSizes(func::FuncOp func);
  HostSizes(const HostSizes &) = delete;
  HostSizes &operator=(const HostSizes &) = delete;
  ~HostSizes();

  /// Takes over `op` and returns true if it is a scalar constant, a `tensor.dim`, or integer
  /// arithmetic or an assertion on these. Ops must be offered in order.
  bool absorb(Operation *op);

  /// The sizes of an argument, or of the result of an op that `normalizeForFusion` keeps or that
  /// has destinations. Asking in program order keeps the recursion shallow.
  SmallVector<OpFoldResult> of(Value tensor);

  /// The sizes that `tensor` has once each group of dimensions is merged.
  SmallVector<OpFoldResult> collapse(Value tensor, ArrayRef<ReassociationIndices> groups);

  /// The sizes that `tensors` have once they are joined along `dim`.
  SmallVector<OpFoldResult> concatenate(ValueRange tensors, size_t dim);

  /// How many block scales a dimension has.
  OpFoldResult countBlocks(OpFoldResult size);

  /// Records that a valid call has `a == b`.
  void assumeEqual(OpFoldResult a, OpFoldResult b);
  bool areEqual(OpFoldResult a, OpFoldResult b) const;

  OpFoldResult constant(int64_t value) { return builder.getIndexAttr(value); }

  /// One spelling for each constant, an attribute of type index, so that sizes can be compared.
  OpFoldResult canonicalize(OpFoldResult size);
  Value toValue(OpFoldResult size);

  /// The prologue's one constant op for a scalar.
  Value materialize(TypedAttr scalar);

  /// Applies a binary `arith` op, and folds it if it can.
  template <typename ArithOp>
  OpFoldResult compute(OpFoldResult a, OpFoldResult b) {
    return canonicalize(builder.createOrFold<ArithOp>(func.getLoc(), toValue(a), toValue(b)));
  }

  /// Those of `sizes` that `type` leaves dynamic.
  SmallVector<Value> dynamicSizes(ShapedType type, ArrayRef<OpFoldResult> sizes);

  /// Appends to the prologue.
  OpBuilder &getBuilder() { return builder; }

private:
  /// Null for a dimension that the type fixes.
  SmallVector<OpFoldResult> derive(Value tensor);

  func::FuncOp func;
  Block prologue;
  OpBuilder builder;
  DenseMap<Value, SmallVector<OpFoldResult>> knownSizes;
  DenseMap<Attribute, Value> constants;
  llvm::EquivalenceClasses<void *> equalSizes;
};

/// Erases the unused ops of `block` that have no effect.
void eraseDeadOps(Block &block);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_HOSTSIZES_H
