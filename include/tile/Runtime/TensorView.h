// A caller's tensor, and the promises that its layout lets a kernel rely on.

#ifndef TILE_RUNTIME_TENSORVIEW_H
#define TILE_RUNTIME_TENSORVIEW_H

#include "tile/Runtime/Device.h"

namespace mlir::tile::runtime {

/// A tensor in device memory. It owns nothing.
struct TensorView {
  DeviceAddress address = 0;
  ElementType element = ElementType::F32;
  std::span<const int64_t> sizes;
  /// In elements, and not negative. Without any the tensor is row-major.
  std::span<const int64_t> strides;

  int rank() const { return static_cast<int>(sizes.size()); }

  /// Whether it has no elements.
  bool isEmpty() const;

  /// The strongest promises that the tensor keeps. A dense tensor names its last dimension as the
  /// contiguous one.
  Placement placement() const;

  /// Whether code that was compiled for `promised` is right for the tensor.
  bool keeps(const Placement &promised) const;

  /// The stride to give to code that was compiled for `promised`. Frameworks leave any number in
  /// a stride that is never stepped over, so such a stride is replaced by one that keeps the
  /// promise.
  int64_t strideFor(const Placement &promised, int dim) const;
};

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_TENSORVIEW_H
