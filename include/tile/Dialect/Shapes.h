// The shapes of the tensor-level and fused ops, spelled with names such as [M, K]. Verifiers check
// the static sizes against them, and the host checks the dynamic ones.

#ifndef TILE_DIALECT_SHAPES_H
#define TILE_DIALECT_SHAPES_H

#include "mlir/IR/Operation.h"

#include <string>

namespace mlir::tile {

/// Values along one dimension that share a block scale.
constexpr int64_t kScaleBlock = 128;

/// The columns of one sum in a tile. A sum that is promoted after each step has one scale at most.
constexpr int sumWidth(int columns, bool promoted) {
  return promoted && columns > kScaleBlock ? kScaleBlock : columns;
}

/// What an op expects of one of its operands or results.
struct NamedShape {
  /// What diagnostics call the value.
  std::string role;
  Value value;
  /// Dimensions of one name have one size.
  SmallVector<StringRef, 3> dims;
};

/// A size that follows from others: `name` is ceil(first * second / divisor).
struct DerivedSize {
  StringRef name, first;
  /// Empty for 1.
  StringRef second;
  int64_t divisor;
};

/// The names that stand for more than equality.
constexpr std::array<DerivedSize, 3> kDerivedSizes = {
    {{"K/128", "K", "", kScaleBlock}, {"N/128", "N", "", kScaleBlock}, {"T*k", "T", "k", 1}}};

/// The shaped operands of `op`, and the results of an op that has no destinations. A fused op's
/// input maps must be valid.
SmallVector<NamedShape> getNamedShapes(Operation *op);

/// The largest size that a dimension of this name may have.
int64_t getSizeLimit(StringRef name);

/// Checks the ranks and static sizes of `op`, and reports the first that is wrong.
LogicalResult verifyShapes(Operation *op);

} // namespace mlir::tile

#endif // TILE_DIALECT_SHAPES_H
