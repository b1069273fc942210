#ifndef TILE_TRANSFORMS_WORKGROUP_INSERTBARRIERS_H
#define TILE_TRANSFORMS_WORKGROUP_INSERTBARRIERS_H

#include "tile/Analysis/Kernel.h"

namespace mlir::tile {

/// Puts a barrier before each shared access that could overtake a conflicting one. Buffers and
/// rings must have their offsets.
void insertBarriers(const Kernel &kernel);

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_WORKGROUP_INSERTBARRIERS_H
