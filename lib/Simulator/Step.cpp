#include "Step.h"

using namespace mlir::tile::sim;

uint64_t Step::uniform(size_t number) {
  uint64_t value = first().integer(number);
  forEachLane([&](Lane &lane) {
    if (lane.integer(number) != value)
      fault("operand {0} must be the same in all lanes, but is {1:x} here and {2:x} in thread {3}",
            number, lane.integer(number), value, first().thread);
  });
  return value;
}

std::byte *Step::unshared(uint64_t address, size_t size, size_t alignment) {
  auto within = [&](void *start, size_t extent) -> std::byte * {
    uint64_t offset = address - reinterpret_cast<uintptr_t>(start);
    return offset <= extent && size <= extent - offset ? static_cast<std::byte *>(start) + offset
                                                       : nullptr;
  };
  if (!(address & kGlobalWindow)) {
    if (std::byte *local = within(current->stack.data(), current->stack.size()))
      return local;
    for (size_t i = 0; i < grid.parameters.size(); ++i)
      if (std::byte *parameter = within(grid.parameters[i], grid.kernel.parameterBytes[i]))
        return parameter;
  }
  std::byte *bytes = grid.memory.resolve(address, size);
  checkAlignment("global access", address, alignment);
  return bytes;
}

SharedRange Step::shared(uint64_t address, uint32_t size, uint32_t alignment) {
  uint32_t rank = static_cast<uint32_t>(address) >> kRankShift;
  if (rank >= cluster.blocks.size())
    fault("out-of-bounds shared access: address {0:x} is in no block of the cluster",
          static_cast<uint32_t>(address));
  Block &owner = cluster.blocks[rank];
  uint32_t offset = address % (1U << kRankShift) - kSharedBase;
  owner.shared.checkBounds(offset, size);
  checkAlignment("shared access", offset, alignment);
  if (&owner != &block && owner.liveWarps == 0)
    fault("the shared memory at offset {0} is that of block {1}, which has exited", offset,
          owner.id);
  return {owner, offset, size};
}

MBarrier &Step::mbarrier(uint64_t address) {
  SharedRange range = shared(address, 8, 8);
  if (!range.block.shared.holdsBarrier(range.offset))
    fault("no mbarrier has been initialised at shared offset {0} of block {1}", range.offset,
          range.block.id);
  Access use = access(Access::Kind::Read);
  range.block.shared.checkOrder(range.offset, range.size, use, warp.knowledge);
  return range.block.mbarriers.at(range.offset);
}

Access Step::access(Access::Kind kind) const {
  // AMD's lanes run in lockstep.
  uint8_t lane = grid.chip.vendor == Vendor::Amd ? Access::kWholeWarp : current->index;
  return {&site,
          warp.now,
          warp.agent,
          static_cast<uint16_t>(current->thread),
          static_cast<uint8_t>(block.rank),
          lane,
          kind};
}

Access Step::warpAccess(Access::Kind kind) const {
  Access whole = access(kind);
  whole.lane = Access::kWholeWarp;
  return whole;
}

void Step::touch(const SharedRange &range, const Access &access, bool unchanged) {
  range.block.shared.checkOrder(range.offset, range.size, access, warp.knowledge, unchanged);
  range.block.shared.record(range.offset, range.size, access);
  if (&range.block != &block)
    range.block.visits.raise(warp.agent, warp.now);
}

Copy Step::startCopy(const SharedRange &range, const std::byte *source, size_t sourceSize,
                     const Access &access) {
  SharedMemory &memory = range.block.shared;
  memory.checkOrder(range.offset, range.size, access, warp.knowledge);
  Access inFlight = access;
  inFlight.time = kInFlight;
  memory.record(range.offset, range.size, inFlight);
  return {&memory, range.offset, static_cast<uint8_t>(range.size), static_cast<uint8_t>(sourceSize),
          source,  access};
}

void Step::countBanks(std::string_view kind, bool isWrite, unsigned width, LaneMask active,
                      const LaneAddresses &addresses) {
  if (!site.traffic)
    site.traffic = &grid.statistics.shared[llvm::formatv("{0}.b{1}", kind, width * 8)];
  grid.chip.countBankCycles(isWrite, width, active, addresses, *site.traffic);
}

void Step::countProduct(std::string_view family, int m, int n, int k, std::string_view format) {
  if (!site.matrixCount)
    site.matrixCount =
        &grid.statistics
             .matrixInstructions[llvm::formatv("{0}.m{1}n{2}k{3}.{4}", family, m, n, k, format)];
  ++*site.matrixCount;
}

void mlir::tile::sim::arriveAtBarrier(Step &step, uint64_t id, int expectedWarps, bool waits) {
  using State = Warp::BarrierState;
  if (id >= step.block.barriers.size())
    fault("a block has barriers 0 to {0}, not {1}", step.block.barriers.size() - 1, id);
  NamedBarrier &barrier = step.block.barriers[id];
  Warp &warp = step.warp;

  if (warp.barrierState == State::Outside) {
    auto threads = [&](int warps) {
      return warps ? warps * step.grid.chip.warpSize : step.grid.launch.threads;
    };
    if (barrier.arrivedWarps && threads(barrier.expectedWarps) != threads(expectedWarps))
      fault("barrier {0} is given {1} threads here, but {2} by a warp that has arrived", id,
            threads(expectedWarps), threads(barrier.expectedWarps));
    barrier.expectedWarps = expectedWarps;
    ++barrier.arrivedWarps;
    warp.release(barrier.knowledge);
    if (waits) {
      barrier.waiters.push_back(&warp);
      warp.barrierState = State::Waiting;
    }
    step.cluster.noteProgress();
  }

  // A waiting warp checks too, since the warps that it waits for may have exited.
  int needed = expectedWarps ? expectedWarps : step.block.liveWarps;
  if (warp.barrierState != State::Released && barrier.arrivedWarps >= needed) {
    for (Warp *waiter : barrier.waiters) {
      waiter->knowledge.join(barrier.knowledge);
      waiter->barrierState = State::Released;
    }
    barrier = {};
  }

  if (warp.barrierState != State::Waiting) {
    warp.barrierState = State::Outside;
    return;
  }
  step.waiting = step.lanes;
  if (step.explains)
    step.reason =
        llvm::formatv("barrier {0} has {1} of {2} warps", id, barrier.arrivedWarps, needed);
}
