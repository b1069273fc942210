#ifndef TILE_LIB_TRANSFORMS_TENSOR_EPILOGUES_H
#define TILE_LIB_TRANSFORMS_TENSOR_EPILOGUES_H

#include "mlir/IR/Block.h"

namespace mlir::tile {

/// Maps each value that the kernel of a grouped product could compute to that product. Products of
/// one input and one set of ends count as the first of them. Nothing else that such a value needs
/// waits for the product, so one kernel may write several of them.
using Epilogues = DenseMap<Value, Operation *>;

/// `block` is one that `normalizeForFusion` has prepared.
Epilogues findEpilogues(Block &block);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_EPILOGUES_H
