#ifndef TILE_LIB_DIALECT_SHAPECHECKER_H
#define TILE_LIB_DIALECT_SHAPECHECKER_H

#include "mlir/IR/Operation.h"

#include "llvm/ADT/StringMap.h"

#include <string>

namespace mlir::tile {

/// Verifies an op's values against shapes that are spelled with names, such as [M, K]. Static sizes
/// of one name must agree and stay within the limits, and "G" counts groups. Only the first failure
/// is reported.
class ShapeChecker {
public:
  explicit ShapeChecker(Operation *op) : op(op) {}

  /// `role` is what diagnostics call the value.
  ShapeChecker &expect(const Twine &role, Value value, ArrayRef<StringRef> dimNames);

  /// Expects the operands of a grouped product, which name G, M, N and K.
  ShapeChecker &expectProduct(Value lhs, ValueRange weights, Value ends, bool transposeB);

  LogicalResult result() const { return status; }

private:
  struct KnownSize {
    int64_t size;
    std::string role;
  };

  LogicalResult check(const std::string &role, ShapedType type, ArrayRef<StringRef> dimNames);

  Operation *op;
  llvm::StringMap<KnownSize> knownSizes;
  LogicalResult status = success();
};

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_SHAPECHECKER_H
