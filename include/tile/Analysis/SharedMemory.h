// The bytes that a `tile.alloc` or a `tile.ring` takes in shared memory.

#ifndef TILE_ANALYSIS_SHAREDMEMORY_H
#define TILE_ANALYSIS_SHAREDMEMORY_H

#include "tile/Dialect/WorkgroupOps.h"

namespace mlir::tile {

constexpr int kSignalBytes = 8;

/// Hardware swizzles by the address, so its buffers start where the pattern does.
constexpr int kSwizzlePatternBytes = 1024;

/// A ring's slots lie one after another. A signalled ring's full barriers follow, and then its
/// empty ones.
struct RingLayout {
  explicit RingLayout(RingType type);

  /// Within a slot.
  SmallVector<int64_t> bufferOffsets;
  int64_t slotBytes = 0;
  int64_t signalsOffset = 0;
};

int64_t storageBytes(Operation *allocOrRing);
int storageAlignment(Operation *allocOrRing);

/// Reports an error unless every buffer and ring is used by the name that its op gave it, rather
/// than through a loop, a branch or a select.
LogicalResult verifyStorageUses(LaunchOp launch);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_SHAREDMEMORY_H
