// The ops that programs are written in.

#ifndef TILE_DIALECT_TENSOROPS_H
#define TILE_DIALECT_TENSOROPS_H

#include "tile/Dialect/TileDialect.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "tile/Dialect/TensorOps.h.inc"

#endif // TILE_DIALECT_TENSOROPS_H
