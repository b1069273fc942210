// The facts about each simulated chip. They are kept apart from the compiler's own on purpose.

#ifndef TILE_SIMULATOR_CHIP_H
#define TILE_SIMULATOR_CHIP_H

#include "tile/Simulator/Simulator.h"

namespace mlir::tile::sim {

enum class Vendor : uint8_t { Nvidia, Amd };

/// One bit for each lane of a warp.
using LaneMask = uint64_t;
constexpr int kMaxLanes = 64;

/// The shared-memory address of each lane.
using LaneAddresses = std::array<uint32_t, kMaxLanes>;

struct Chip {
  std::string_view name;
  Vendor vendor;
  /// The number in the name, with gfx90a as 910. Later chips keep the instructions of earlier ones.
  int generation;
  int warpSize;
  /// The most that one block may have.
  int sharedBytes;

  /// Throws if there is no such chip.
  static const Chip &named(std::string_view name);

  /// Adds to `traffic` one instruction in which each of `lanes` moves `width` (1 to 16) bytes.
  void countBankCycles(bool isWrite, unsigned width, LaneMask lanes, const LaneAddresses &addresses,
                       SharedTraffic &traffic) const;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_CHIP_H
