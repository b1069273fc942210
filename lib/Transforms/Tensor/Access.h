// Which elements of a tensor a kernel reads.

#ifndef TILE_LIB_TRANSFORMS_TENSOR_ACCESS_H
#define TILE_LIB_TRANSFORMS_TENSOR_ACCESS_H

#include "HostSizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tile {

/// A kernel's index into one dimension of a tensor: `offset + stride * position[dim]`.
struct Axis {
  /// The `dim` of an index that is the same everywhere in the kernel.
  static constexpr int kFixed = -1;

  /// Runs over the whole dimension.
  static Axis whole(int dim) { return {dim, {}, {}, {}}; }
  static Axis fixed(OpFoldResult offset, HostSizes &sizes) {
    return {kFixed, offset, sizes.constant(1), sizes.constant(1)};
  }

  bool isWhole() const { return !size; }

  /// Whether the axis visits exactly the positions 0 to `extent`, in order.
  bool covers(OpFoldResult extent, const HostSizes &sizes) const;

  bool operator==(const Axis &) const = default;

  /// A dimension of the kernel's output.
  int dim;
  /// Null in a whole axis, which takes the size of whichever tensor it ends up on. That leaves the
  /// size to be checked against the kernel's.
  OpFoldResult offset, stride, size;
};

/// An axis for each dimension of a tensor.
using Access = SmallVector<Axis, 3>;

Access getWholeAccess(int64_t rank);

/// The access to an op's input that follows from `access` to its result.
Access pushThroughMap(const Access &access, AffineMap map);
Access pushThroughSlice(const Access &access, tensor::ExtractSliceOp slice, HostSizes &sizes);

/// The part of `tensor` that `access` reads, without the fixed dimensions.
Value createSlice(OpBuilder &builder, Location loc, HostSizes &sizes, Value tensor,
                  const Access &access);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_ACCESS_H
