// The device's memory. Allocations lie so far apart that no stray index reaches a neighbour.

#ifndef TILE_SIMULATOR_GLOBALMEMORY_H
#define TILE_SIMULATOR_GLOBALMEMORY_H

#include "tile/Runtime/Device.h"

#include <optional>

namespace mlir::tile::sim {

/// The high bits of a generic address tell its space. With neither set it is a host address, of a
/// thread's stack or of the kernel's parameters.
constexpr uint64_t kGlobalWindow = uint64_t{1} << 62;
constexpr uint64_t kSharedWindow = uint64_t{1} << 61;

/// What memory holds until it is written: a NaN in every IEEE format and in OCP fp8.
constexpr std::byte kPoison{0xff};

class GlobalMemory {
public:
  runtime::DeviceAddress allocate(size_t bytes);
  void free(runtime::DeviceAddress address);

  /// Where `size` bytes at `address` are kept. Faults unless they lie in one live allocation.
  std::byte *resolve(runtime::DeviceAddress address, size_t size);

private:
  /// Freed ones stay, empty, so that a stale address is never valid again.
  std::vector<std::optional<std::vector<std::byte>>> allocations;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_GLOBALMEMORY_H
