#ifndef TILE_COMPILER_MANIFEST_H
#define TILE_COMPILER_MANIFEST_H

#include "tile/Runtime/Artifact.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile {

/// Translates a lowered host function into what the runtime needs to do its work. The entry has
/// one variant, still without code.
FailureOr<runtime::Entry> translateToManifest(func::FuncOp function);

} // namespace mlir::tile

#endif // TILE_COMPILER_MANIFEST_H
