// NVIDIA's asynchronous copies: cp.async and TMA.

#include "Instructions/Instructions.h"
#include "Step.h"
#include "TensorMap.h"

using namespace mlir::tile::sim;
using Kind = Access::Kind;
using mlir::tile::runtime::TensorMapValues;

static CopyQueue &queueOf(Step &step, const Lane &lane) { return step.block.copies[lane.thread]; }

/// Operands: target, source, and optionally the bytes to read.
static void startAsyncCopy(Step &step) {
  uint32_t size = step.site.has("16") ? 16 : step.site.has("8") ? 8 : 4;
  LaneAddresses offsets;
  step.forEachLane([&](Lane &lane) {
    uint64_t sourceSize = step.site.operands.size() > 2 ? lane.integer(2) : size;
    if (sourceSize > size)
      fault("the source size {0} exceeds the copy's {1} bytes", sourceSize, size);
    SharedRange range = step.shared(lane.integer(0), size, size);
    const std::byte *source =
        sourceSize ? step.unshared(lane.integer(1), sourceSize, size) : nullptr;
    CopyQueue &queue = queueOf(step, lane);
    queue.loads.push_back(step.startCopy(range, source, sourceSize, step.access(Kind::Write)));
    queue.loads.back().group = queue.loadGroups;
    offsets[lane.index] = range.offset;
  });
  step.countBanks("cp.async", true, size, step.lanes, offsets);
}

static void commitAsyncCopies(Step &step) {
  step.forEachLane([&](Lane &lane) { ++queueOf(step, lane).loadGroups; });
}

static void waitForAsyncCopies(Step &step) {
  bool waitsForAll = step.site.operands.empty();
  if (waitsForAll)
    commitAsyncCopies(step);
  step.forEachLane([&](Lane &lane) {
    queueOf(step, lane)
        .landLoads(waitsForAll ? 0 : lane.integer(0), step.warp.agent, step.warp.now);
  });
}

static auto landing(std::vector<Copy> copies) {
  return [copies = std::move(copies)](Agent agent, Time time) {
    for (const Copy &copy : copies)
      copy.land(agent, time);
  };
}

static void arriveAfterAsyncCopies(Step &step) {
  bool isExpected = step.site.has("noinc");
  step.forEachLane([&](Lane &lane) {
    MBarrier &barrier = step.mbarrier(lane.integer(0));
    if (!isExpected)
      barrier.expectArrival();
    barrier.enqueue({.land = landing(std::exchange(queueOf(step, lane).loads, {})), .arrivals = 1});
  });
}

namespace {
/// Sixteen bytes of a box.
struct Chunk {
  uint32_t sharedAddress;
  /// What is left of it after clipping, which is its first bytes.
  std::span<std::byte> global;
};
} // namespace

static constexpr uint32_t kChunkBytes = 16;

/// The rank in an instruction's name, which ends in a word such as "2d".
static int rankOf(const Site &site) { return site.words.back()[0] - '0'; }

/// Splits the box of a copy whose shared address is operand 0, and whose coordinates follow the
/// tensor map.
static std::vector<Chunk> chunksOf(Step &step, const Lane &lane, Kind sharedAccess) {
  bool isStore = sharedAccess == Kind::Read;
  size_t mapOperand = isStore ? 1 : 2;
  TensorMapValues map = decodeTensorMap(step.unshared(lane.integer(mapOperand), 128, 64));
  if (map.rank != rankOf(step.site))
    fault("the tensor map has rank {0}, not {1}", map.rank, rankOf(step.site));
  auto start = static_cast<uint32_t>(lane.integer(0));
  checkAlignment("box in shared memory", start, 128);
  auto coordinate = [&](int dim) -> int64_t { return lane.get<int32_t>(mapOperand + 1 + dim); };
  int64_t firstByte = coordinate(0) * map.elementBytes;
  if (firstByte % kChunkBytes)
    fault("misaligned box: it starts at byte {0} of a row, which is not a multiple of 16",
          firstByte);

  auto tensorRowBytes = static_cast<int64_t>(map.sizes[0] * map.elementBytes);
  uint32_t rowBytes = map.box[0] * map.elementBytes;
  uint32_t pitch = std::max<uint32_t>(rowBytes, map.swizzleBytes);
  uint64_t rows = 1;
  for (int dim = 1; dim < map.rank; ++dim)
    rows *= map.box[dim];
  if (rows * pitch > static_cast<uint64_t>(step.grid.launch.sharedBytes))
    fault("out-of-bounds shared access: the box has {0} bytes, but the block has {1}", rows * pitch,
          step.grid.launch.sharedBytes);

  std::vector<Chunk> chunks;
  chunks.reserve(rows * rowBytes / kChunkBytes);
  for (uint32_t row = 0; row < rows; ++row) {
    uint64_t rowAddress = map.address;
    bool isInside = true;
    uint32_t rest = row;
    for (int dim = 1; dim < map.rank; rest /= map.box[dim++]) {
      uint64_t index = coordinate(dim) + rest % map.box[dim];
      isInside &= index < map.sizes[dim];
      rowAddress += index * map.strides[dim - 1];
    }
    for (uint32_t byte = 0; byte < rowBytes; byte += kChunkBytes) {
      Chunk &chunk = chunks.emplace_back();
      chunk.sharedAddress = swizzle(start + row * pitch + byte, map.swizzleBytes);
      int64_t position = firstByte + byte;
      if (!isInside || position < 0 || position >= tensorRowBytes)
        continue;
      // An H100 clips a load at the row's last element, but stores the whole of the last chunk.
      size_t size =
          isStore ? kChunkBytes : std::min<int64_t>(kChunkBytes, tensorRowBytes - position);
      chunk.global = {step.grid.memory.resolve(rowAddress + position, size), size};
    }
  }
  return chunks;
}

static Access asyncAccess(const Step &step, Kind kind) {
  Access access = step.access(kind);
  access.asyncProxy = true;
  return access;
}

/// Operands: target, barrier, tensor map, coordinates, and then, unless the target is in
/// shared::cta, the multicast mask, a cache hint, and whether the mask counts.
static void loadTensor(Step &step) {
  size_t maskOperand = 3 + rankOf(step.site);
  step.forEachLane([&](Lane &lane) {
    std::vector<Chunk> chunks = chunksOf(step, lane, Kind::Write);
    auto target = static_cast<uint32_t>(lane.integer(0));
    auto signal = static_cast<uint32_t>(lane.integer(1));
    bool multicasts = !step.site.has("cta") && lane.integer(maskOperand + 2);
    if (!multicasts && target >> kRankShift != signal >> kRankShift)
      fault("the mbarrier must be in the block that receives the copy");
    uint64_t ranks = multicasts ? lane.integer(maskOperand) : 1;
    for (; ranks; ranks &= ranks - 1) {
      auto inReceiver = [&](uint32_t address) {
        return multicasts ? address % (1U << kRankShift) | std::countr_zero(ranks) << kRankShift
                          : address;
      };
      MBarrier &barrier = step.mbarrier(inReceiver(signal));
      std::vector<Copy> copies;
      copies.reserve(chunks.size());
      for (const Chunk &chunk : chunks)
        copies.push_back(step.startCopy(
            step.shared(inReceiver(chunk.sharedAddress), kChunkBytes, kChunkBytes),
            chunk.global.data(), chunk.global.size(), asyncAccess(step, Kind::Write)));
      barrier.enqueue({.land = landing(std::move(copies)),
                       .bytes = static_cast<int64_t>(chunks.size() * kChunkBytes)});
    }
  });
}

/// Operands: source, tensor map, coordinates. Any later write to the source before the wait is a
/// race, so reading it now is the same as reading it then.
static void storeTensor(Step &step) {
  step.forEachLane([&](Lane &lane) {
    for (int dim = 0; dim < rankOf(step.site); ++dim)
      if (lane.get<int32_t>(2 + dim) < 0)
        fault("a store's coordinates cannot be negative, but one is {0}",
              lane.get<int32_t>(2 + dim));
    CopyQueue &queue = queueOf(step, lane);
    if (!queue.storeAgent)
      queue.storeAgent = step.cluster.addAgent();
    Access issued = asyncAccess(step, Kind::Read);
    Access lasting = issued;
    lasting.agent = *queue.storeAgent;
    lasting.time = queue.lastStoreTime = queue.storeGroups + 1;
    for (const Chunk &chunk : chunksOf(step, lane, Kind::Read)) {
      SharedRange range = step.shared(chunk.sharedAddress, kChunkBytes, kChunkBytes);
      range.block.shared.checkOrder(range.offset, range.size, issued, step.warp.knowledge);
      range.block.shared.record(range.offset, range.size, lasting);
      if (chunk.global.empty())
        continue;
      BulkWrite write{chunk.global.data(), {}, queue.storeGroups};
      std::copy_n(range.data(), kChunkBytes, write.data.begin());
      queue.stores.push_back(write);
    }
  });
}

/// Operands: target, four words, barrier.
static void storeToCluster(Step &step) {
  step.forEachLane([&](Lane &lane) {
    if (lane.integer(0) >> kRankShift != lane.integer(5) >> kRankShift)
      fault("the mbarrier must be in the block that receives the store");
    auto value = std::bit_cast<std::array<std::byte, 16>>(
        std::array{lane.get<uint32_t>(1), lane.get<uint32_t>(2), lane.get<uint32_t>(3),
                   lane.get<uint32_t>(4)});
    Copy copy = step.startCopy(step.shared(lane.integer(0), value.size(), value.size()), nullptr,
                               value.size(), step.access(Kind::Write));
    auto land = [copy, value](Agent agent, Time time) mutable {
      copy.source = value.data();
      copy.land(agent, time);
    };
    step.mbarrier(lane.integer(5)).enqueue({.land = land, .bytes = value.size()});
  });
}

/// Operands: source and size. There is no cache, so only they are checked.
static void prefetchBytes(Step &step) {
  step.forEachLane([&](Lane &lane) {
    if (lane.integer(1) % kChunkBytes != 0)
      fault("expected a size that is a multiple of {0}, found {1}", kChunkBytes, lane.integer(1));
    step.unshared(lane.integer(0), lane.integer(1), kChunkBytes);
  });
}

static void commitStores(Step &step) {
  step.forEachLane([&](Lane &lane) { ++queueOf(step, lane).storeGroups; });
}

static void waitForStores(Step &step) {
  bool onlyReads = step.site.has("read");
  step.forEachLane([&](Lane &lane) {
    CopyQueue &queue = queueOf(step, lane);
    if (!queue.storeAgent || queue.storeGroups <= lane.integer(0))
      return;
    uint32_t groups = queue.storeGroups - lane.integer(0);
    step.warp.knowledge.finished.raise(*queue.storeAgent, groups);
    if (!onlyReads)
      queue.landStores(groups);
  });
}

InstructionTable mlir::tile::sim::nvidiaCopyInstructions() {
  using enum Convergence;
  static constexpr Instruction kTable[] = {
      {"cp.async.ca.shared.global.{4,8,16}{,.s}", startAsyncCopy},
      {"cp.async.cg.shared.global.16{,.s}", startAsyncCopy},
      {"cp.async.commit.group", commitAsyncCopies},
      {"cp.async.wait.{group,all}", waitForAsyncCopies},
      {"cp.async.mbarrier.arrive*", arriveAfterAsyncCopies},

      {"cp.async.bulk.tensor.g2s{,.cta}.tile.[1-5]d", loadTensor, None, 90},
      {"cp.async.bulk.tensor.s2g.tile.[1-5]d", storeTensor, None, 90},
      {"st.async.shared*bytes.v4.b32", storeToCluster, None, 90},
      {"cp.async.bulk.commit.group", commitStores, None, 90},
      {"cp.async.bulk.wait.group{,.read}", waitForStores, None, 90},

      {"cp.async.bulk.prefetch.*", prefetchBytes, None, 90},
      {"cp.async.bulk.tensor.prefetch.*", ignore, None, 90},
      {"prefetch{,u}.*", ignore},
      {"createpolicy.*", [](Step &step) { step.map([](Lane &) { return uint64_t{0}; }); }},
  };
  return kTable;
}
