#include "tile/Layout/SharedLayout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

#include <numeric>

using namespace mlir::tile;

llvm::hash_code mlir::tile::hash_value(const SharedLayout &layout) {
  return llvm::hash_combine(layout.contiguous, layout.panel, layout.padEvery, layout.padBytes,
                            llvm::hash_combine_range(layout.swizzle));
}

int SharedTile::bytes() const {
  return dataBytes() +
         (layout.padBytes ? (dataBytes() - 1) / layout.padEvery * layout.padBytes : 0);
}

bool SharedTile::isValid() const {
  constexpr int kMaxMasks = 12, kMaxPadBytes = 256;
  if (layout.panel < 0 || shape[layout.contiguous] % panel() != 0 ||
      layout.swizzle.size() > kMaxMasks)
    return false;
  for (auto [index, mask] : llvm::enumerate(layout.swizzle))
    if (mask < 0 || mask >= 1 << (kFirstSwizzleBit + index) || mask % elementBytes != 0 ||
        dataBytes() % llvm::bit_ceil<unsigned>(mask + 1) != 0)
      return false;
  return layout.padBytes == 0 ||
         (layout.padBytes > 0 && layout.padBytes <= kMaxPadBytes && layout.padEvery > 0 &&
          layout.padBytes % elementBytes == 0 && layout.padEvery % elementBytes == 0);
}

int SharedTile::widestAccess() const {
  int bytes = std::gcd(kVectorBytes, lineBytes());
  for (int mask : layout.swizzle)
    bytes = std::gcd(bytes, mask);
  if (layout.padBytes)
    bytes = std::gcd(bytes, std::gcd(layout.padBytes, layout.padEvery));
  return bytes / elementBytes;
}

SharedLayout mlir::tile::descriptorLayout(int contiguous, int extent, int elementBytes) {
  int lineBytes = std::gcd(extent * elementBytes, 1 << kFirstSwizzleBit);
  SharedLayout layout{contiguous, lineBytes / elementBytes};
  for (int mask = kVectorBytes; mask < lineBytes; mask *= 2)
    layout.swizzle.push_back(mask);
  return layout;
}

bool mlir::tile::hasDescriptorLayout(const SharedTile &tile) {
  const SharedLayout &layout = tile.layout;
  return !layout.swizzle.empty() && tile.shape[1 - layout.contiguous] % 8 == 0 &&
         layout == descriptorLayout(layout.contiguous, tile.panel(), tile.elementBytes);
}
