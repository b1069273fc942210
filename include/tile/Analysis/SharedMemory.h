// The bytes that a `tile.alloc` or a `tile.ring` takes in shared memory.

#ifndef TILE_ANALYSIS_SHAREDMEMORY_H
#define TILE_ANALYSIS_SHAREDMEMORY_H

#include "tile/Dialect/WorkgroupOps.h"

namespace mlir::tile {

constexpr int kSignalBytes = 8;

/// The end of shared memory, through which a queue or two turns pass their numbers. It has two
/// slots, each with a tile's place, two barriers and a ring's position.
constexpr int kMailboxBytes = 96;

/// Hardware swizzles by the address, so its buffers start where the pattern does.
constexpr int kSwizzlePatternBytes = 1024;

/// A ring's slots lie one after another. In a signalled ring each buffer has an array of its own,
/// so that small ones need no padding. The full barriers follow, and then the empty ones.
struct RingLayout {
  explicit RingLayout(RingOp ring);

  /// Of each buffer: where it is in the first slot, and how far from there in the next.
  SmallVector<int64_t> offsets, strides;
  int64_t signalsOffset = 0;
};

int64_t storageBytes(Operation *allocOrRing);
int storageAlignment(Operation *allocOrRing);

/// Reports an error unless every buffer and ring is used by the name that its op gave it, rather
/// than through a loop, a branch or a select.
LogicalResult verifyStorageUses(LaunchOp launch);

/// The ops that use a buffer. For one of a ring's slot, they are those on both sides of the ring.
SmallVector<Operation *> usersOf(Value buffer);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_SHAREDMEMORY_H
