// Sees a linalg contraction as a grouped product, on tensors and on memrefs alike.

#ifndef TILE_LIB_CONVERSION_LINALGTOTILE_PRODUCT_H
#define TILE_LIB_CONVERSION_LINALGTOTILE_PRODUCT_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::tile {

/// Loops are numbered as the dimensions of an op's output, with the reduction after them.
using Loops = SmallVector<unsigned>;

/// A value, and the loop that runs along each of its dimensions.
struct Indexed {
  Value value;
  Loops loops;
};

/// Nothing unless `op` has one output, and the operand's map only permutes and broadcasts.
std::optional<Indexed> getIndexed(linalg::LinalgOp op, OpOperand *operand);

/// Whether `op` has only parallel loops, around scalar ops that a kernel can hold.
bool isFusibleElementwise(linalg::LinalgOp op);

/// f16, bf16 or f32.
bool isComputeFloat(Type type);

/// How the loops of an output become a product's groups, rows and columns. The last is the column.
/// Those before it merge into the row, and the first `groupLoops` of these also into the group.
struct Grouping {
  unsigned rank = 0;
  unsigned groupLoops = 0;

  unsigned column() const { return rank - 1; }
  unsigned depth() const { return rank; }

  /// The `FusedGemmOp::Dim` of each dimension that an epilogue's input has once its leading
  /// dimensions are merged. Nothing if they make up neither the row nor the group.
  std::optional<Loops> flatten(ArrayRef<unsigned> loops) const;
};

/// The operands of `output += lhs * weights`.
struct Contraction {
  Indexed lhs, weights;
  unsigned rank = 0;

  /// Nothing unless `op` is such a sum over one loop, of floats that kernels can multiply.
  static std::optional<Contraction> match(linalg::LinalgOp op);

  Grouping grouping() const;
  bool transposesWeights() const;

  /// The loops that each operand must have, in order, before its leading ones are merged.
  Loops wantedLhsLoops() const;
  Loops wantedWeightsLoops() const;
};

/// Whether `mergeLeading` can give a view.
bool canMergeLeading(Value shaped, unsigned count);

/// Makes one dimension of the first `count`, which may be none.
Value mergeLeading(ImplicitLocOpBuilder &builder, Value shaped, unsigned count);

SmallVector<OpFoldResult> getSizes(ImplicitLocOpBuilder &builder, Value shaped);
OpFoldResult multiplySizes(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> sizes);

/// The `tile.equal_ends` for an lhs that has the wanted loops, not yet merged.
Value createEnds(ImplicitLocOpBuilder &builder, Value lhs, Grouping grouping);

/// Adds the old element of the output, if there is one, to an f32 sum, and rounds to `type`.
Value finishSum(OpBuilder &builder, Location location, Value sum, Value old, Type type);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_LINALGTOTILE_PRODUCT_H
