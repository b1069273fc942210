// The passes that take workgroup programs to the code of one thread. KernelPasses.td describes
// each.

#ifndef TILE_CONVERSION_KERNELPASSES_H
#define TILE_CONVERSION_KERNELPASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tile/Conversion/KernelPasses.h.inc"

/// On a `gpu.func`: the numbers of the arguments that are tensor maps.
constexpr llvm::StringLiteral kTensorMapsAttr = "tile.tensor_maps";

/// On a `gpu.launch_func`: the kernel itself waits for the one before it.
constexpr llvm::StringLiteral kStartsEarlyAttr = "tile.starts_early";

} // namespace mlir::tile

#endif // TILE_CONVERSION_KERNELPASSES_H
