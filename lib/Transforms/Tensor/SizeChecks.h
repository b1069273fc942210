#ifndef TILE_LIB_TRANSFORMS_TENSOR_SIZECHECKS_H
#define TILE_LIB_TRANSFORMS_TENSOR_SIZECHECKS_H

#include "HostSizes.h"

namespace mlir::tile {

/// Asserts, in the prologue, what the fused ops, slices and casts of `block` need of their dynamic
/// sizes. A check that can never hold is an error.
LogicalResult insertSizeChecks(Block &block, HostSizes &sizes);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_SIZECHECKS_H
