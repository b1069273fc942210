// The simulator's encoding of a tensor map.

#ifndef TILE_SIMULATOR_TENSORMAP_H
#define TILE_SIMULATOR_TENSORMAP_H

#include "tile/Runtime/Device.h"

namespace mlir::tile::sim {

/// Throws if `cuTensorMapEncodeTiled` would refuse the values.
void encodeTensorMap(const runtime::TensorMapValues &values, runtime::EncodedTensorMap &encoded);

/// Faults unless the 128 bytes came from `encodeTensorMap`.
runtime::TensorMapValues decodeTensorMap(const std::byte *encoded);

/// Applies the swizzle of TMA and wgmma to a shared address: the number of a 128-byte line permutes
/// the 16-byte chunks within `swizzleBytes`.
inline uint32_t swizzle(uint32_t address, uint32_t swizzleBytes) {
  return swizzleBytes ? address ^ (address >> 3 & (swizzleBytes - 16)) : address;
}

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_TENSORMAP_H
