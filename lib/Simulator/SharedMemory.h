// A block's shared memory, which remembers its last accesses in order to find races.

#ifndef TILE_SIMULATOR_SHAREDMEMORY_H
#define TILE_SIMULATOR_SHAREDMEMORY_H

#include "Clock.h"
#include "Site.h"

#include "llvm/ADT/SmallVector.h"

namespace mlir::tile::sim {

/// The address at which a block's dynamic shared memory starts. As on Hopper, the bits from
/// `kRankShift` up hold the block's rank in its cluster.
constexpr uint32_t kSharedBase = 1024;
constexpr int kRankShift = 24;

struct Access {
  enum class Kind : uint8_t { Read, Write, Atomic, BarrierInit };
  /// Values of `lane`. The whole warp follows itself in program order; several lanes do not.
  static constexpr uint8_t kWholeWarp = 254, kSeveralLanes = 255;

  const Site *site;
  Time time;
  Agent agent;
  /// For messages.
  uint16_t thread;
  uint8_t rank;
  uint8_t lane;
  Kind kind;
  /// Made by TMA or wgmma.
  bool asyncProxy = false;
  /// In a record, the bytes of the granule for which this access still matters.
  uint16_t bytes = 0;
};

/// Offsets count from `kSharedBase`.
class SharedMemory {
public:
  explicit SharedMemory(size_t size);

  /// Faults unless the bytes lie inside.
  void checkBounds(uint32_t offset, uint32_t size) const;
  std::byte *at(uint32_t offset) { return data.data() + offset; }

  /// Faults if the access races with an earlier one, given what its thread knows. A write that
  /// leaves the bytes `unchanged` does not race with other writes.
  void checkOrder(uint32_t offset, uint32_t size, const Access &access, const Knowledge &knowledge,
                  bool unchanged = false) const;
  /// Remembers the access, and forgets those that it makes irrelevant.
  void record(uint32_t offset, uint32_t size, const Access &access);

  /// Whether the last write at `offset` was an `mbarrier.init`.
  bool holdsBarrier(uint32_t offset) const;

private:
  std::vector<std::byte> data;
  /// For every 16 bytes, their last writes and each agent's last reads since.
  std::vector<llvm::SmallVector<Access, 3>> granules;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_SHAREDMEMORY_H
