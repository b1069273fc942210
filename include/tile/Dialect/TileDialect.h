#ifndef TILE_DIALECT_TILEDIALECT_H
#define TILE_DIALECT_TILEDIALECT_H

#include "mlir/IR/Dialect.h"

#include "tile/Dialect/TileDialect.h.inc"

#endif // TILE_DIALECT_TILEDIALECT_H
