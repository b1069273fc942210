// The parts of convert-linalg-to-tile.

#ifndef TILE_LIB_CONVERSION_LINALGTOTILE_RAISE_H
#define TILE_LIB_CONVERSION_LINALGTOTILE_RAISE_H

#include "mlir/IR/Operation.h"

namespace mlir::tile {

/// The x of a scalar op that ends a spelling of SiLU(x), or null.
Value matchSilu(Operation *op);

/// Replaces each spelling of SiLU in a block of scalar ops. Returns whether there was one.
bool raiseSilus(Block &body);

/// Replaces the products and SiLUs on memrefs, and the elementwise ops that share their buffers.
void raiseMemRefs(Operation *function);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_LINALGTOTILE_RAISE_H
