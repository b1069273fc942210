// One execution of an instruction by some lanes of a warp.

#ifndef TILE_SIMULATOR_STEP_H
#define TILE_SIMULATOR_STEP_H

#include "Cluster.h"
#include "Fault.h"

#include <bit>

namespace mlir::tile::sim {

inline LaneMask laneBit(int index) { return LaneMask{1} << index; }

/// Checked bytes of some block's shared memory.
struct SharedRange {
  Block &block;
  uint32_t offset;
  uint32_t size;

  std::byte *data() const { return block.shared.at(offset); }
};

class Step {
public:
  Step(Cluster &cluster, Block &block, Warp &warp, const Site &site, LaneMask lanes)
      : cluster(cluster), grid(cluster.grid), block(block), warp(warp), site(site), lanes(lanes),
        current(&first()) {}

  Cluster &cluster;
  const Grid &grid;
  Block &block;
  Warp &warp;
  const Site &site;
  const LaneMask lanes;
  /// The lanes that must execute the instruction again later.
  LaneMask waiting = 0;
  /// The lane that a fault is blamed on.
  Lane *current;
  /// Whether the scheduler wants a `reason` for the wait, because nothing can run.
  bool explains = false;
  std::string reason;

  Lane &first() { return warp.lanes[std::countr_zero(lanes)]; }

  template <typename Visit>
  void forEachLane(Visit visit) {
    for (LaneMask rest = lanes; rest; rest &= rest - 1) {
      current = &warp.lanes[std::countr_zero(rest)];
      visit(*current);
    }
    current = &first();
  }

  /// Gives each lane the result that `compute` returns for it.
  template <typename Compute>
  void map(Compute compute) {
    forEachLane([&](Lane &lane) { lane.set(compute(lane)); });
  }

  /// An integer operand. Faults unless the lanes agree on it.
  uint64_t uniform(size_t number);

  Warpgroup &warpgroup() { return block.warpgroups[warp.index / kWarpgroupWarps]; }

  /// The bytes at a global, parameter or stack address.
  std::byte *unshared(uint64_t address, size_t size, size_t alignment);
  /// The bytes at a shared address, of which the low 32 bits count.
  SharedRange shared(uint64_t address, uint32_t size, uint32_t alignment);
  /// The mbarrier at a shared address.
  MBarrier &mbarrier(uint64_t address);

  /// An access by the current lane.
  Access access(Access::Kind kind) const;
  /// An access that the warp makes as one.
  Access warpAccess(Access::Kind kind) const;
  /// Checks an access for races and records it.
  void touch(const SharedRange &range, const Access &access, bool unchanged = false);
  /// Checks the write of an asynchronous copy, and marks its bytes as in flight.
  Copy startCopy(const SharedRange &range, const std::byte *source, size_t sourceSize,
                 const Access &access);

  /// Counts bank cycles under a name such as "load.b128".
  void countBanks(std::string_view kind, bool isWrite, unsigned width, LaneMask active,
                  const LaneAddresses &addresses);
  /// Counts a matrix instruction.
  void countProduct(std::string_view family, int m, int n, int k, std::string_view format);
};

/// Executes an instruction that gives each lane the 32-bit value of `read(step, lane)`.
template <auto read>
void special(Step &step) {
  step.map([&](Lane &lane) { return static_cast<uint32_t>(read(step, lane)); });
}

/// Arrives at a hardware barrier that expects `expectedWarps` (zero for all), and waits if asked.
void arriveAtBarrier(Step &step, uint64_t id, int expectedWarps, bool waits);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_STEP_H
