// Runs a function on the CPU, to learn what the compiled kernels should give.

#ifndef TILE_REFERENCE_REFERENCE_H
#define TILE_REFERENCE_REFERENCE_H

#include "tile/Runtime/Artifact.h"

#include "mlir/IR/BuiltinOps.h"

#include <cstddef>
#include <vector>

namespace mlir::tile {

/// A dense, row-major tensor. A `Bool` takes one byte.
struct ReferenceTensor {
  /// No size is dynamic.
  runtime::TensorType type;
  std::vector<std::byte> bytes;
};

/// Runs the function `entry` of a copy of `source`, by way of `--convert-tile-to-linalg` and
/// upstream's lowering. The module is at the tensor level, fused or not. Failures, bad group ends
/// and sizes that disagree among them, go to the context's diagnostic handlers. The dialects that
/// the lowering needs are added to the context.
FailureOr<std::vector<ReferenceTensor>> runReference(ModuleOp source, StringRef entry,
                                                     ArrayRef<ReferenceTensor> arguments);

} // namespace mlir::tile

#endif // TILE_REFERENCE_REFERENCE_H
