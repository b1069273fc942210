#ifndef TILE_LIB_TRANSFORMS_TENSOR_NORMALIZE_H
#define TILE_LIB_TRANSFORMS_TENSOR_NORMALIZE_H

#include "HostSizes.h"

namespace mlir::tile {

/// Whether `op` gives a tensor, each element of which depends on one element of each operand.
bool isElementwiseOnTensors(Operation *op);

/// Rewrites each elementwise op of `func`, however it is spelled, as a `tile.elementwise` of its
/// own, and each routing as a `tile.fused_route`. Fusion then knows only these, products, gathers,
/// combines, `tile.expand_groups`, views and concatenations. Each result of the function and each
/// part of a concatenation gets a tile op to write it. Replaced ops stay behind, unused.
LogicalResult normalizeForFusion(func::FuncOp func, HostSizes &sizes);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_NORMALIZE_H
