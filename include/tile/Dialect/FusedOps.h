// The ops that fusion and bufferization produce. Each fused op becomes one kernel.

#ifndef TILE_DIALECT_FUSEDOPS_H
#define TILE_DIALECT_FUSEDOPS_H

#include "tile/Dialect/TileDialect.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "tile/Dialect/FusedOps.h.inc"

namespace mlir::tile {

/// Whether the body of a fused op may hold `op`: `arith`, `math` or `tile.silu` on scalars.
bool isScalarComputation(Operation *op);

} // namespace mlir::tile

#endif // TILE_DIALECT_FUSEDOPS_H
