// The state of the blocks that run together, and the scheduler that runs them.

#ifndef TILE_SIMULATOR_CLUSTER_H
#define TILE_SIMULATOR_CLUSTER_H

#include "GlobalMemory.h"
#include "MBarrier.h"
#include "Program.h"
#include "SharedMemory.h"

namespace mlir::tile::sim {

/// What all clusters of a launch have in common.
struct Grid {
  const Chip &chip;
  const Kernel &kernel;
  const runtime::Launch &launch;
  uint32_t blocks;
  std::span<void *> parameters;
  GlobalMemory &memory;
  StackPool &stacks;
  Statistics &statistics;
};

/// Up to 16 bytes on their way from global to shared memory.
struct Copy {
  SharedMemory *shared;
  uint32_t offset;
  uint8_t size;
  /// Zeros follow this many bytes of the source.
  uint8_t sourceSize;
  const std::byte *source;
  Access access;
  /// The value of its queue's counter when it was issued.
  uint32_t group = 0;

  /// Writes the bytes, as an access of `agent`.
  void land(Agent agent, Time time) const;
};

/// Sixteen bytes on their way from shared to global memory.
struct BulkWrite {
  std::byte *target;
  std::array<std::byte, 16> data;
  uint32_t group;
};

/// The asynchronous copies of a thread (NVIDIA) or of a wave (AMD).
struct CopyQueue {
  std::vector<Copy> loads;
  /// Committed groups (NVIDIA), or vector memory instructions (AMD).
  uint32_t loadGroups = 0;

  std::vector<BulkWrite> stores;
  uint32_t storeGroups = 0;
  /// Its time is the count of groups whose source has been read.
  std::optional<Agent> storeAgent;
  Time lastStoreTime = 0;

  /// Lands the loads of all but the `pending` latest groups.
  void landLoads(uint32_t pending, Agent agent, Time time);
  /// Lands the stores of the first `groups` groups.
  void landStores(uint32_t groups);
};

struct Warp {
  /// In the block.
  int index = 0;
  std::span<Lane> lanes;
  LaneMask live = 0;

  Agent agent = 0;
  Time now = 1;
  /// Its entry for this warp tells how far the lanes know of each other's accesses.
  Knowledge knowledge;

  enum class BarrierState : uint8_t { Outside, Waiting, Released };
  BarrierState barrierState = BarrierState::Outside;
  uint32_t clusterArrivals = 0;
  uint32_t clusterWaits = 0;

  bool hasFencedWgmma = false;
  /// The count of the warpgroup's wgmmas at each commit that has not been waited for.
  std::vector<Time> wgmmaGroups;
  uint64_t loopTrips = 0;

  /// Passes on everything that the warp has done or knows.
  void release(Knowledge &to) {
    to.join(knowledge);
    to.finished.raise(agent, now++);
  }
  /// Orders the lanes' accesses so far before their later ones.
  void synchronizeLanes() { knowledge.finished.raise(agent, now++); }
};

constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupThreads = 128;

struct Warpgroup {
  /// Its time is the count of wgmmas issued.
  Agent agent = 0;
  Time wgmmas = 0;
  /// Registers for each thread, once `setmaxnreg` has set them.
  int registers = 0;
};

/// One of a block's hardware barriers.
struct NamedBarrier {
  int arrivedWarps = 0;
  /// Zero stands for all warps that have not exited.
  int expectedWarps = 0;
  Knowledge knowledge;
  std::vector<Warp *> waiters;
};

struct Block {
  Block(uint32_t id, int rank, size_t sharedBytes) : id(id), rank(rank), shared(sharedBytes) {}

  uint32_t id;
  int rank;
  SharedMemory shared;
  std::vector<Lane> lanes;
  std::vector<CopyQueue> copies;
  std::vector<Warp> warps;
  std::vector<Warpgroup> warpgroups;
  int liveWarps = 0;

  std::array<NamedBarrier, 16> barriers;
  /// By offset.
  std::map<uint32_t, MBarrier> mbarriers;
  /// Registers that `setmaxnreg` has given up, for each thread of a warpgroup.
  int spareRegisters = 0;
  /// When other blocks last touched this one's shared memory.
  Clock visits;
};

/// What an AMD buffer resource describes. A kernel holds an index into `Cluster::buffers`.
struct BufferResource {
  uint64_t base;
  uint32_t size;
  bool operator==(const BufferResource &) const = default;
};

class Cluster {
public:
  Cluster(const Grid &grid, uint32_t firstBlock);

  /// Runs the blocks to their end. Throws if they fault.
  void run();

  Agent addAgent() { return agents++; }
  /// Tells the scheduler that an instruction which waits has changed something.
  void noteProgress() { hasProgressed = true; }

  const Grid &grid;
  std::deque<Block> blocks;
  /// What the cluster barrier passes on in its even and odd rounds.
  std::array<Knowledge, 2> barrierRounds;
  std::vector<BufferResource> buffers;

private:
  /// Executes one instruction of the warp, unless all of its lanes must wait.
  bool advance(Block &block, Warp &warp);
  bool tryExecute(Block &block, Warp &warp, const Site &site, LaneMask lanes);
  void resume(Block &block, Warp &warp, LaneMask lanes);
  void finish(Block &block);
  [[noreturn]] void reportDeadlock();

  Agent agents = 0;
  bool hasProgressed = false;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_CLUSTER_H
