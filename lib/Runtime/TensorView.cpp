#include "tile/Runtime/TensorView.h"

#include "tile/Runtime/Types.h"

#include <algorithm>

using namespace mlir::tile::runtime;

/// The largest power of two, up to full alignment, that divides `bytes`.
static int alignmentOf(uint64_t bytes) {
  bytes |= kFullAlignment;
  return static_cast<int>(bytes & -bytes);
}

static int64_t denseStride(const TensorView &view, int dim) {
  uint64_t stride = 1;
  for (int64_t size : view.sizes.subspan(dim + 1))
    stride *= size;
  return static_cast<int64_t>(stride);
}

static int64_t actualStride(const TensorView &view, int dim) {
  return view.strides.empty() ? denseStride(view, dim) : view.strides[dim];
}

/// Whether two elements differ in `dim`, so that its stride means something.
static bool isStepped(const TensorView &view, int dim) {
  return view.sizes[dim] > 1 && !view.isEmpty();
}

static bool isDense(const TensorView &view) {
  for (int dim = 0; dim < view.rank(); ++dim)
    if (isStepped(view, dim) && actualStride(view, dim) != denseStride(view, dim))
      return false;
  return true;
}

static int addressAlignment(const TensorView &view) {
  return view.isEmpty() ? kFullAlignment : alignmentOf(view.address);
}

static int rowAlignment(const TensorView &view, int contiguousDim) {
  uint64_t elements = 0;
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (dim == contiguousDim)
      elements |= view.sizes[dim];
    else if (isStepped(view, dim))
      elements |= actualStride(view, dim);
  }
  return alignmentOf(elements * elementBytes(view.element));
}

bool TensorView::isEmpty() const { return std::find(sizes.begin(), sizes.end(), 0) != sizes.end(); }

Placement TensorView::placement() const {
  bool dense = isDense(*this);
  int contiguousDim = rank() - 1;
  while (!dense && contiguousDim >= 0 &&
         !(isStepped(*this, contiguousDim) && strides[contiguousDim] == 1))
    --contiguousDim;
  // Scattered elements are read one at a time, so more alignment would only multiply variants.
  if (!dense && contiguousDim < 0)
    return {false, -1, elementBytes(element), elementBytes(element)};
  return {dense, contiguousDim, addressAlignment(*this), rowAlignment(*this, contiguousDim)};
}

bool TensorView::keeps(const Placement &promised) const {
  int dim = promised.dense ? rank() - 1 : promised.contiguousDim;
  if (promised.dense && !isDense(*this))
    return false;
  if (dim >= 0 && isStepped(*this, dim) && actualStride(*this, dim) != 1)
    return false;
  return addressAlignment(*this) >= promised.addressAlignment &&
         rowAlignment(*this, dim) >= promised.rowAlignment;
}

int64_t TensorView::strideFor(const Placement &promised, int dim) const {
  if (promised.dense)
    return denseStride(*this, dim);
  if (dim == promised.contiguousDim)
    return 1;
  if (isStepped(*this, dim))
    return actualStride(*this, dim);
  // A stride past the whole tensor is what a tensor map expects of an outer dimension.
  int64_t span = 1;
  for (int other = 0; other < rank(); ++other)
    if (isStepped(*this, other))
      span = std::max(span, sizes[other] * actualStride(*this, other));
  return (span + kFullAlignment - 1) / kFullAlignment * kFullAlignment;
}
