#ifndef TILE_CONVERSION_TILETOTHREADS_ROWLOOKUP_H
#define TILE_CONVERSION_TILETOTHREADS_ROWLOOKUP_H

#include "tile/Conversion/KernelEmitter.h"

#include <map>

namespace mlir::tile {

/// The numbers of the rows that one thread gathers for an op. They are read as early as possible,
/// since the op's own accesses must wait for them.
class KernelEmitter::RowLookup {
public:
  RowLookup(KernelEmitter &emitter, GlobalAccess op, const RegisterLayout &layout);

  /// Of the row that is `step` after the thread's first. Negative if that row reads as zero.
  Int at(int step) { return {builder, rows.at(step)}; }

private:
  /// Entry `start + offset` of the op's list, or else its last.
  Int read(Int start, Int offset);
  /// -1 unless `row` is in the memref, and the tile's row `place` is before the op's end.
  Int checked(Int row, Int place);
  /// Both give all rows of the tile, one to each lane of each register.
  SmallVector<Int> readSpread(Int start);
  SmallVector<Int> readAhead(scf::ForOp loop);
  /// Gives each thread its own of those.
  void distribute(ArrayRef<Int> spread);

  KernelEmitter &emitter;
  ImplicitLocOpBuilder &builder;
  GlobalAccess op;
  const RegisterLayout &layout;
  int dim;
  Int first;
  /// By step.
  std::map<int, Value> rows;
};

} // namespace mlir::tile

#endif // TILE_CONVERSION_TILETOTHREADS_ROWLOOKUP_H
