#ifndef TILE_LIB_TRANSFORMS_TENSOR_WORKSPACE_H
#define TILE_LIB_TRANSFORMS_TENSOR_WORKSPACE_H

#include "HostSizes.h"

namespace mlir::tile {

/// Memory for the temporaries of one function, carved from a single allocation. Sizes may be
/// dynamic, so space is handed out in slots, and a slot is as large as its largest tenant.
class Workspace {
public:
  explicit Workspace(HostSizes &sizes) : sizes(sizes) {}

  /// Returns a slot that nothing occupies, with room for `tensor`.
  unsigned acquire(Value tensor);
  void release(unsigned slot) { freeSlots.push_back(slot); }

  /// Adds the allocation to the prologue, once every slot is known.
  void allocate(Location loc);

  /// The memref in `slot` that holds `tensor`.
  Value createView(OpBuilder &builder, unsigned slot, Value tensor);

private:
  HostSizes &sizes;
  SmallVector<OpFoldResult> slotBytes, slotOffsets;
  SmallVector<unsigned> freeSlots;
  Value allocation;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_WORKSPACE_H
