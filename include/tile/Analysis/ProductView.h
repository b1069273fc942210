// The two fused products, seen as one kind of op.

#ifndef TILE_ANALYSIS_PRODUCTVIEW_H
#define TILE_ANALYSIS_PRODUCTVIEW_H

#include "tile/Dialect/FusedOps.h"

namespace mlir::tile {

/// A memref that is indexed by a fused op's dimensions.
struct MappedOperand {
  Value memref;
  AffineMap map;
  /// The indices through which its gathered dimension goes, or null.
  Value gather;

  MemRefType type() const { return cast<MemRefType>(memref.getType()); }
  /// Which of its dimensions is the op's dimension `dim`, or -1.
  int find(unsigned dim) const;
  /// Whether it is contiguous along the op's dimension `dim`, with no lookup on the way.
  bool runsAlong(unsigned dim) const;
  /// The op's dimension that `gather` looks up.
  unsigned gatheredDim = 0;
};

struct ProductView {
  /// Takes a `tile.fused_gemm` or a `tile.fused_batch_gemm` on memrefs.
  explicit ProductView(Operation *op);

  /// What `ends` divides.
  enum class Ragged : uint8_t { Rows, Depth, Nothing };

  Operation *op;
  Ragged ragged = Ragged::Rows;
  Value ends;
  MappedOperand lhs, lhsScale, outputScale;
  SmallVector<MappedOperand, 2> weights, weightScales, inputs, outputs;

  /// Set if the two weights are the even and the odd columns of this one, which is contiguous along
  /// them. Copies cannot skip columns, so it is multiplied whole, and the sums are unzipped.
  MappedOperand zipped;
  /// Which of the weights has its even columns.
  int evenWeights = 0;

  /// The weights as they lie in memory.
  ArrayRef<MappedOperand> copiedWeights() const {
    return zipped.memref ? ArrayRef(zipped) : ArrayRef(weights);
  }

  /// Of an element of the epilogue's inputs that vary along both rows and columns.
  int wholeTileInputBytes() const;

  /// Whether the sums move to a layout that suits memory before the epilogue, and not its results
  /// after it.
  bool shufflesSums() const { return zipped.memref || wholeTileInputBytes() > 0; }

  /// A memref and its dimension that have the size of a `FusedGemmOp::Dim`.
  std::pair<Value, int> extent(unsigned dim) const;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_PRODUCTVIEW_H
