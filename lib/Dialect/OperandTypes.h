#ifndef TILE_LIB_DIALECT_OPERANDTYPES_H
#define TILE_LIB_DIALECT_OPERANDTYPES_H

#include "mlir/IR/Operation.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tile {

inline bool holdsFp8(Value value) { return getElementTypeOrSelf(value).isFloat(8); }

/// Checks that the factors of a product have one element type, which is fp8 if they are scaled.
inline LogicalResult verifyFactors(Operation *op, Value lhs, StringRef role, ValueRange others,
                                   Value lhsScale = {}) {
  Type expected = getElementTypeOrSelf(lhs);
  for (Value other : others)
    if (Type found = getElementTypeOrSelf(other); found != expected)
      return op->emitOpError() << "expects " << role << " of " << expected
                               << " like lhs, but found " << found;
  if (lhsScale && !holdsFp8(lhs))
    return op->emitOpError() << "expects fp8 operands with block scales, but found " << expected;
  return success();
}

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_OPERANDTYPES_H
