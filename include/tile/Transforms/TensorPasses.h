// The passes of the tensor level. TensorPasses.td describes each.

#ifndef TILE_TRANSFORMS_TENSORPASSES_H
#define TILE_TRANSFORMS_TENSORPASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tile/Transforms/TensorPasses.h.inc"

/// Adds the bufferization models that `tile-bufferize` needs: those of the fused ops, and
/// upstream's for the ops around them.
void registerTileBufferizationModels(DialectRegistry &registry);

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_TENSORPASSES_H
