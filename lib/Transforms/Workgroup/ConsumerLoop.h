// Two ways to keep the matrix units busy from one tile's loop over K to the next.

#ifndef TILE_TRANSFORMS_WORKGROUP_CONSUMERLOOP_H
#define TILE_TRANSFORMS_WORKGROUP_CONSUMERLOOP_H

#include "tile/Dialect/WorkgroupOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tile {

/// Makes two sets of consumers run `loop` one after the other.
void takeTurns(scf::ForOp loop, RingOp ring);

/// Spares the zeroing of the loop's sums, where that is possible. Products start afresh in the
/// first step. If other ops add to the sums, that step goes before the loop.
void skipZeroing(scf::ForOp loop);

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_WORKGROUP_CONSUMERLOOP_H
