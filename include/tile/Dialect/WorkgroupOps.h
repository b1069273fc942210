// The ops of the workgroup level, which is the same for every target and can be written by hand.

#ifndef TILE_DIALECT_WORKGROUPOPS_H
#define TILE_DIALECT_WORKGROUPOPS_H

#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/TileAttrs.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include "tile/Dialect/GlobalAccess.h.inc"

#define GET_OP_CLASSES
#include "tile/Dialect/WorkgroupOps.h.inc"

#endif // TILE_DIALECT_WORKGROUPOPS_H
