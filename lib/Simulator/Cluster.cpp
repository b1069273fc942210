#include "Cluster.h"

#include "Step.h"

using namespace mlir::tile::sim;

void Copy::land(Agent agent, Time time) const {
  std::byte *target = shared->at(offset);
  std::fill(std::copy_n(source, sourceSize, target), target + size, std::byte{0});
  Access landed = access;
  landed.agent = agent;
  landed.time = time;
  shared->record(offset, size, landed);
}

void CopyQueue::landLoads(uint32_t pending, Agent agent, Time time) {
  auto copy = loads.begin();
  for (; copy != loads.end() && uint64_t{copy->group} + pending < loadGroups; ++copy)
    copy->land(agent, time);
  loads.erase(loads.begin(), copy);
}

void CopyQueue::landStores(uint32_t groups) {
  auto write = stores.begin();
  for (; write != stores.end() && write->group < groups; ++write)
    std::ranges::copy(write->data, write->target);
  stores.erase(stores.begin(), write);
}

static LaneMask lanesAt(const Warp &warp, const Site *site) {
  LaneMask lanes = 0;
  for (const Lane &lane : warp.lanes)
    lanes |= LaneMask{lane.site == site} << lane.index;
  return lanes;
}

/// The site of least order at which one of `lanes` waits.
static const Site &earliestSite(const Warp &warp, LaneMask lanes) {
  const Site *earliest = warp.lanes[std::countr_zero(lanes)].site;
  for (; lanes; lanes &= lanes - 1)
    if (const Site *site = warp.lanes[std::countr_zero(lanes)].site; site->order < earliest->order)
      earliest = site;
  return *earliest;
}

static std::span<Warp> warpgroupOf(Block &block, const Warp &warp) {
  size_t first = warp.index - warp.index % kWarpgroupWarps;
  return std::span(block.warps)
      .subspan(first, std::min<size_t>(kWarpgroupWarps, block.warps.size() - first));
}

/// Whether all the lanes that the instruction needs have come.
static bool hasConverged(Step &step) {
  switch (step.site.instruction->convergence) {
  case Convergence::None:
    return true;
  case Convergence::Mask: {
    LaneMask needed = 0;
    step.forEachLane([&](Lane &lane) {
      if (!(lane.integer(0) & laneBit(lane.index)))
        fault("the lane is not in its member mask {0:x}", lane.integer(0));
      needed |= lane.integer(0);
    });
    return !(needed & step.warp.live & ~step.lanes);
  }
  case Convergence::LiveLanes:
    return step.lanes == step.warp.live;
  case Convergence::Warp:
    return std::popcount(step.lanes) == step.grid.chip.warpSize;
  case Convergence::Warpgroup: {
    int present = 0;
    for (const Warp &warp : warpgroupOf(step.block, step.warp))
      present += std::popcount(lanesAt(warp, &step.site));
    return present == kWarpgroupThreads;
  }
  }
  return false;
}

Cluster::Cluster(const Grid &grid, uint32_t firstBlock) : grid(grid) {
  int threads = grid.launch.threads;
  int warpSize = grid.chip.warpSize;
  for (int rank = 0; rank < grid.launch.cluster; ++rank) {
    Block &block = blocks.emplace_back(firstBlock + rank, rank, grid.launch.sharedBytes);
    block.lanes.resize(threads);
    block.copies.resize(threads);
    for (int thread = 0; thread < threads; ++thread) {
      Lane &lane = block.lanes[thread];
      lane.thread = thread;
      lane.index = thread % warpSize;
      lane.stack = grid.stacks[rank * threads + thread];
    }
    for (int first = 0; first < threads; first += warpSize) {
      Warp &warp = block.warps.emplace_back();
      warp.index = block.liveWarps++;
      warp.lanes = std::span(block.lanes).subspan(first, std::min(warpSize, threads - first));
      warp.agent = addAgent();
      if (warp.index % kWarpgroupWarps == 0)
        block.warpgroups.push_back({addAgent()});
    }
  }
}

void Cluster::run() {
  for (Block &block : blocks) {
    for (Warp &warp : block.warps) {
      for (Lane &lane : warp.lanes)
        lane.start(grid.kernel.entry, grid.parameters.data());
      warp.live = ~lanesAt(warp, nullptr) & (~LaneMask{0} >> (kMaxLanes - warp.lanes.size()));
      block.liveWarps -= !warp.live;
    }
  }

  // A warp runs far ahead of the others, but not for ever, in case it polls memory.
  constexpr int kTurn = 4096;
  while (std::ranges::any_of(blocks, &Block::liveWarps)) {
    hasProgressed = false;
    for (Block &block : blocks)
      for (Warp &warp : block.warps)
        for (int steps = 0; steps < kTurn && advance(block, warp); ++steps)
          hasProgressed = true;
    if (!hasProgressed)
      reportDeadlock();
  }
}

bool Cluster::advance(Block &block, Warp &warp) {
  for (LaneMask untried = warp.live; untried;) {
    const Site &site = earliestSite(warp, untried);
    LaneMask lanes = lanesAt(warp, &site);
    if (tryExecute(block, warp, site, lanes))
      return true;
    untried &= ~lanes;
  }
  return false;
}

bool Cluster::tryExecute(Block &block, Warp &warp, const Site &site, LaneMask lanes) {
  Step step(*this, block, warp, site, lanes);
  try {
    if (!hasConverged(step))
      return false;
    site.instruction->execute(step);
  } catch (const runtime::Error &error) {
    fault("kernel '{0}', block {1}, thread {2}, in {3}: {4}", grid.kernel.name, block.id,
          step.current->thread, site.describe(), error.what());
  }
  if (step.waiting == lanes)
    return false;
  if (site.instruction->convergence != Convergence::Warpgroup) {
    resume(block, warp, lanes & ~step.waiting);
    return true;
  }
  for (Warp &member : warpgroupOf(block, warp))
    resume(block, member, lanes);
  return true;
}

void Cluster::resume(Block &block, Warp &warp, LaneMask lanes) {
  for (; lanes; lanes &= lanes - 1) {
    Lane &lane = warp.lanes[std::countr_zero(lanes)];
    lane.resume();
    if (!lane.site)
      warp.live &= ~laneBit(lane.index);
  }
  if (!warp.live && --block.liveWarps == 0)
    finish(block);
}

/// Another block may get the shared memory now, so nothing may still be using it.
void Cluster::finish(Block &block) {
  auto refuse = [&](const std::string &what) {
    fault("kernel '{0}', block {1}: the block exits while {2}", grid.kernel.name, block.id, what);
  };
  Clock finished;
  for (const Warp &warp : block.warps)
    finished.join(warp.knowledge.finished);

  for (const auto &[offset, barrier] : block.mbarriers)
    if (barrier.awaitsBytes())
      refuse(llvm::formatv("a copy that signals the mbarrier at offset {0} is in flight", offset));
  for (const Warpgroup &group : block.warpgroups)
    if (finished[group.agent] < group.wgmmas)
      refuse("a wgmma is in flight");
  if (!finished.covers(block.visits))
    refuse("another block of the cluster may still access its shared memory");
  for (size_t thread = 0; thread < block.copies.size(); ++thread) {
    CopyQueue &queue = block.copies[thread];
    if (queue.storeAgent && finished[*queue.storeAgent] < queue.lastStoreTime)
      refuse(llvm::formatv("a bulk store of thread {0} may still read shared memory", thread));
    queue.landStores(UINT32_MAX);
  }
}

void Cluster::reportDeadlock() {
  std::string waits;
  for (Block &block : blocks) {
    for (Warp &warp : block.warps) {
      for (LaneMask rest = warp.live; rest;) {
        const Site &site = earliestSite(warp, rest);
        Step step(*this, block, warp, site, lanesAt(warp, &site));
        step.explains = true;
        step.reason = "other lanes must execute it too";
        if (hasConverged(step))
          site.instruction->execute(step);
        waits += llvm::formatv("\n  block {0}, thread {1} and {2} more of its warp, in {3}: {4}",
                               block.id, step.first().thread, std::popcount(step.lanes) - 1,
                               site.describe(), step.reason);
        rest &= ~step.lanes;
      }
    }
  }
  fault("kernel '{0}': deadlock; these threads wait:{1}", grid.kernel.name, waits);
}
