// CPUs lack most arithmetic on floats narrower than f32, and LLVM falls back on library routines
// that a host may not have. So the reference stores such values as integers, and computes in f64.

#ifndef TILE_LIB_REFERENCE_SMALLFLOATS_H
#define TILE_LIB_REFERENCE_SMALLFLOATS_H

#include "mlir/IR/Builders.h"

namespace mlir::tile {

bool isSmallFloat(Type type);

/// Rewrites the scalar ops under `root` so that small floats are only moved and bit-cast. The new
/// code refers to addresses in this process.
void emulateSmallFloats(Operation *root);

/// An `!llvm.ptr` to something in this process.
Value createHostPointer(OpBuilder &builder, Location loc, const void *address);

} // namespace mlir::tile

#endif // TILE_LIB_REFERENCE_SMALLFLOATS_H
