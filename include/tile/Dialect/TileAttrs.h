// The attributes and types of the workgroup level.

#ifndef TILE_DIALECT_TILEATTRS_H
#define TILE_DIALECT_TILEATTRS_H

#include "tile/Dialect/TileDialect.h"
#include "tile/Layout/SharedLayout.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"

#include "tile/Dialect/TileEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tile/Dialect/TileAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "tile/Dialect/TileTypes.h.inc"

namespace mlir::tile {

/// The bytes that an element takes in memory. An i1 takes one.
int bytesOf(Type element);

} // namespace mlir::tile

#endif // TILE_DIALECT_TILEATTRS_H
