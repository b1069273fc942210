// Where each element of a two-dimensional tile lies in shared memory.
//
// An element's byte offset comes from three steps.
//  1. Order. One dimension is contiguous. It may be cut into panels, which lie one after another.
//  2. Swizzle. Each set bit of the 128-byte line's number XORs a mask into the offset. The masks
//     [16, 32, 64] are the 128-byte swizzle that Hopper's hardware knows.
//  3. Padding. After every so many bytes come a few unused ones. An interval of several rows packs
//     those rows into one padded line.

#ifndef TILE_LAYOUT_SHAREDLAYOUT_H
#define TILE_LAYOUT_SHAREDLAYOUT_H

#include "tile/Layout/RegisterLayout.h"

namespace mlir::tile {

/// The widest access of one thread, in bytes.
constexpr int kVectorBytes = 16;

/// The bit of an offset that selects the first swizzle mask.
constexpr int kFirstSwizzleBit = 7;

struct SharedLayout {
  int contiguous = kColumn;
  /// In elements. Zero leaves the contiguous dimension whole.
  int panel = 0;
  /// Each mask is below the bit that selects it, which makes the swizzle a permutation.
  llvm::SmallVector<int, 4> swizzle;
  int padEvery = 0;
  int padBytes = 0;
  bool operator==(const SharedLayout &) const = default;
};

llvm::hash_code hash_value(const SharedLayout &layout); // NOLINT(readability-identifier-naming)

/// A shared layout applied to a shape. The templates take `int`, or a type that builds IR.
struct SharedTile {
  Point shape{};
  int elementBytes = 0;
  SharedLayout layout;

  int panel() const { return layout.panel ? layout.panel : shape[layout.contiguous]; }
  int lineBytes() const { return panel() * elementBytes; }
  int panelBytes() const { return lineBytes() * shape[1 - layout.contiguous]; }
  int dataBytes() const { return shape[kRow] * shape[kColumn] * elementBytes; }
  int bytes() const;

  /// Whether every element has bytes of its own, aligned and inside `bytes()`.
  bool isValid() const;

  /// The longest run of elements that stays contiguous and aligned, up to a vector.
  int widestAccess() const;

  /// The offset after step 1.
  template <typename T>
  T orderedOffset(T row, T column) const {
    T inner = layout.contiguous == kRow ? row : column;
    T outer = layout.contiguous == kRow ? column : row;
    if (panel() == shape[layout.contiguous])
      return outer * lineBytes() + inner * elementBytes;
    return inner / panel() * panelBytes() + outer * lineBytes() + inner % panel() * elementBytes;
  }

  template <typename T>
  T offset(T row, T column) const {
    T ordered = orderedOffset(row, column);
    T result = ordered;
    for (int i = 0, end = layout.swizzle.size(); i < end; ++i)
      result = result ^ flip(ordered, i);
    return layout.padBytes ? result + result / layout.padEvery * layout.padBytes : result;
  }

  int offset(Point point) const { return offset(point[kRow], point[kColumn]); }

  /// The row and column of the element at `offset`, for a layout with no panels and no padding.
  template <typename T>
  std::array<T, 2> elementAt(T offset) const {
    for (int i = layout.swizzle.size(); i-- > 0;)
      offset = offset ^ flip(offset, i);
    T inner = offset % lineBytes() / elementBytes, outer = offset / lineBytes();
    return layout.contiguous == kRow ? std::array{inner, outer} : std::array{outer, inner};
  }

private:
  template <typename T>
  T flip(T offset, int mask) const {
    return offset / (1 << (kFirstSwizzleBit + mask)) % 2 * layout.swizzle[mask];
  }
};

/// The layout that Hopper's copy engine and matrix unit address by themselves, for a contiguous
/// extent that is a multiple of 32 bytes.
SharedLayout descriptorLayout(int contiguous, int extent, int elementBytes);

/// Whether `tile` has a layout of that family.
bool hasDescriptorLayout(const SharedTile &tile);

} // namespace mlir::tile

#endif // TILE_LAYOUT_SHAREDLAYOUT_H
