#ifndef TILE_LIB_TRANSFORMS_TENSOR_WORKSPACE_H
#define TILE_LIB_TRANSFORMS_TENSOR_WORKSPACE_H

#include "HostSizes.h"

namespace mlir::tile {

/// A tensor that needs memory from the op numbered `first` to the op numbered `last`.
struct Temporary {
  Value tensor;
  unsigned first, last;
};

/// Memory for the temporaries of one function, carved from a single allocation. Sizes may be
/// dynamic, so space is handed out in slots. Temporaries that are never live together may share a
/// slot, which is as large as its largest tenant.
class Workspace {
public:
  /// Adds the allocation to the prologue.
  Workspace(HostSizes &sizes, Location loc, SmallVector<Temporary> temporaries);

  /// The memref that holds `tensor`, one of the temporaries.
  Value createView(OpBuilder &builder, Value tensor);

private:
  OpFoldResult countBytes(Value tensor);

  HostSizes &sizes;
  DenseMap<Value, OpFoldResult> offsets;
  Value allocation;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_WORKSPACE_H
