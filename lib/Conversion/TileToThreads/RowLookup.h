#ifndef TILE_CONVERSION_TILETOTHREADS_ROWLOOKUP_H
#define TILE_CONVERSION_TILETOTHREADS_ROWLOOKUP_H

#include "tile/Conversion/KernelEmitter.h"

namespace mlir::tile {

/// Where the rows are that one thread gathers for an op. Their numbers are read as early as
/// possible, since the op's own accesses must wait for them.
class KernelEmitter::RowLookup {
public:
  RowLookup(KernelEmitter &emitter, GlobalAccess op, const RegisterLayout &layout);

  /// The bytes from the memref's start to the row that is `step` after the thread's first. Negative
  /// if that row reads as zero.
  Int offset(int step) { return {builder, offsets.at(step)}; }

private:
  /// The tile's row that is number `index` of this thread's.
  Int placeOf(Int index);

  /// Negative unless `row` is in the memref, and the tile's row `place` is before the op's end.
  Int offsetOf(Int row, Int place);
  /// Both give a row for each of `shares`. Past the end of the list, that is its last.
  SmallVector<Int> readShares(Int left);
  SmallVector<Int> readAhead(scf::ForOp loop, OpBuilder::InsertPoint access);
  /// Gives each thread the offsets of all its rows.
  void distribute(ArrayRef<Int> rows);

  KernelEmitter &emitter;
  ImplicitLocOpBuilder &builder;
  GlobalAccess op;
  const RegisterLayout &layout;
  int dim;
  /// Of the op's list: its last entry, and how many follow the tile's first.
  Int last, following;
  /// The digits of the registers that move from row to row.
  Factors steps;
  /// So many neighbouring lanes have the same rows, and each looks up its share of them.
  int sharers = 1;
  SmallVector<Int> shares;
  DenseMap<int, Value> offsets;
};

} // namespace mlir::tile

#endif // TILE_CONVERSION_TILETOTHREADS_ROWLOOKUP_H
