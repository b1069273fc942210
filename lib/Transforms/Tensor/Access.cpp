#include "Access.h"

using namespace mlir;
using namespace mlir::tile;

bool Axis::covers(OpFoldResult extent, const HostSizes &sizes) const {
  return isWhole() || (dim != kFixed && isZeroInteger(offset) && isOneInteger(stride) &&
                       sizes.areEqual(size, extent));
}

Access tile::getWholeAccess(int64_t rank) {
  return llvm::map_to_vector<3>(llvm::seq<int>(rank), Axis::whole);
}

Access tile::pushThroughMap(const Access &access, AffineMap map) {
  return llvm::map_to_vector<3>(llvm::seq(map.getNumResults()),
                                [&](unsigned dim) { return access[map.getDimPosition(dim)]; });
}

Access tile::pushThroughSlice(const Access &access, tensor::ExtractSliceOp slice,
                              HostSizes &sizes) {
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  SmallVector<OpFoldResult> extents = sizes.of(slice.getSource());
  const Axis *outer = access.begin();
  Access result;
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(), slice.getMixedStrides())) {
    if (dropped[dim]) {
      result.push_back(Axis::fixed(sizes.canonicalize(offset), sizes));
      continue;
    }
    Axis inner{0, sizes.canonicalize(offset), sizes.canonicalize(stride), sizes.canonicalize(size)};
    Axis axis = *outer++;
    if (inner.covers(extents[dim], sizes)) {
      result.push_back(axis);
    } else if (axis.isWhole()) {
      result.push_back({axis.dim, inner.offset, inner.stride, inner.size});
    } else {
      OpFoldResult skipped = sizes.compute<arith::MulIOp>(axis.offset, inner.stride);
      axis.offset = sizes.compute<arith::AddIOp>(inner.offset, skipped);
      axis.stride = sizes.compute<arith::MulIOp>(axis.stride, inner.stride);
      result.push_back(axis);
    }
  }
  return result;
}

Value tile::createSlice(OpBuilder &builder, Location loc, HostSizes &sizes, Value tensor,
                        const Access &access) {
  if (llvm::all_of(access, [](const Axis &axis) { return axis.isWhole(); }))
    return tensor;
  SmallVector<OpFoldResult> offsets, lengths, strides;
  SmallVector<int64_t> shape;
  for (auto [axis, extent] : llvm::zip_equal(access, sizes.of(tensor))) {
    offsets.push_back(axis.isWhole() ? sizes.constant(0) : axis.offset);
    lengths.push_back(axis.isWhole() ? extent : axis.size);
    strides.push_back(axis.isWhole() ? sizes.constant(1) : axis.stride);
    // Upstream's verifier rejects every static offset into a dimension of size zero.
    if (isZeroInteger(extent))
      offsets.back() = sizes.toValue(offsets.back());
    if (axis.dim != Axis::kFixed)
      shape.push_back(getConstantIntValue(lengths.back()).value_or(ShapedType::kDynamic));
  }
  auto type = RankedTensorType::get(shape, getElementTypeOrSelf(tensor));
  return tensor::ExtractSliceOp::create(builder, loc, type, tensor, offsets, lengths, strides);
}
