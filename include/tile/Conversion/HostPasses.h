// The passes between a host compiler's IR and the tile dialect. HostPasses.td describes each.

#ifndef TILE_CONVERSION_HOSTPASSES_H
#define TILE_CONVERSION_HOSTPASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tile/Conversion/HostPasses.h.inc"

} // namespace mlir::tile

#endif // TILE_CONVERSION_HOSTPASSES_H
