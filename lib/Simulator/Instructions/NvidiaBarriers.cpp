// NVIDIA's barriers and fences.

#include "Instructions/Instructions.h"
#include "Step.h"

using namespace mlir::tile::sim;

/// Operands: the barrier, and optionally its count of threads.
template <bool waits>
static void useNamedBarrier(Step &step) {
  uint64_t threads = step.site.operands.size() > 1 ? step.uniform(1) : 0;
  if (step.site.operands.size() > 1 && (threads == 0 || threads % 32 || threads > 1024))
    fault("a barrier's count of threads must be a multiple of 32 up to 1024, not {0}", threads);
  arriveAtBarrier(step, step.uniform(0), static_cast<int>(threads / 32), waits);
}

static void arriveAtCluster(Step &step) {
  Warp &warp = step.warp;
  if (warp.clusterArrivals != warp.clusterWaits)
    fault("the warp arrives at the cluster barrier twice without waiting");
  warp.release(step.cluster.barrierRounds[warp.clusterArrivals++ % 2]);
}

static void waitForCluster(Step &step) {
  Warp &warp = step.warp;
  for (const Block &block : step.cluster.blocks) {
    for (const Warp &other : block.warps) {
      if (!other.live || other.clusterArrivals > warp.clusterWaits)
        continue;
      step.waiting = step.lanes;
      if (step.explains)
        step.reason = llvm::formatv("warp {0} of block {1} has not arrived", other.index, block.id);
      return;
    }
  }
  warp.knowledge.join(step.cluster.barrierRounds[warp.clusterWaits++ % 2]);
}

static void initializeMBarrier(Step &step) {
  step.forEachLane([&](Lane &lane) {
    SharedRange range = step.shared(lane.integer(0), 8, 8);
    step.touch(range, step.access(Access::Kind::BarrierInit));
    auto &barriers = range.block.mbarriers;
    if (!barriers.contains(range.offset))
      barriers.emplace(range.offset, step.cluster.addAgent());
    barriers.at(range.offset).initialize(lane.integer(1));
  });
}

static void invalidateMBarrier(Step &step) {
  step.forEachLane([&](Lane &lane) {
    step.mbarrier(lane.integer(0));
    step.touch(step.shared(lane.integer(0), 8, 8), step.access(Access::Kind::Write));
  });
}

/// Operands: the barrier, and optionally a count of bytes (with expect_tx) or of arrivals. The
/// state that it returns is the phase's parity.
static void arriveAtMBarrier(Step &step) {
  bool expectsBytes = step.site.has("expect");
  bool hasCount = !expectsBytes && step.site.operands.size() > 1;
  step.forEachLane([&](Lane &lane) {
    MBarrier &barrier = step.mbarrier(lane.integer(0));
    if (Block &owner = step.shared(lane.integer(0), 8, 8).block; &owner != &step.block)
      owner.visits.raise(step.warp.agent, step.warp.now);
    step.warp.release(barrier.currentPhase());
    lane.set(uint64_t{barrier.parity()});
    if (expectsBytes)
      barrier.expectBytes(lane.integer(1));
    barrier.arrive(hasCount ? lane.integer(1) : 1);
  });
}

static void expectBytes(Step &step) {
  step.forEachLane([&](Lane &lane) {
    MBarrier &barrier = step.mbarrier(lane.integer(0));
    barrier.currentPhase();
    barrier.expectBytes(lane.integer(1));
  });
}

/// Operands: the barrier, and a parity or a state. `try_wait` may suspend a thread for as long as
/// it likes, and here it does so until the phase is over.
template <bool suspends>
static void waitAtMBarrier(Step &step) {
  const Lane *previous = nullptr;
  bool isOver = false;
  step.forEachLane([&](Lane &lane) {
    if (!previous || lane.integer(0) != previous->integer(0) ||
        lane.integer(1) != previous->integer(1)) {
      if (lane.integer(1) > 1)
        fault("a phase's parity must be 0 or 1, not {0}", lane.integer(1));
      SharedRange range = step.shared(lane.integer(0), 8, 8);
      if (&range.block != &step.block)
        fault("a thread can wait only at an mbarrier of its own block");
      MBarrier &barrier = step.mbarrier(lane.integer(0));
      isOver = barrier.hasCompleted(lane.integer(1));
      if (isOver)
        step.warp.knowledge.join(barrier.completedPhases());
      else if (step.explains)
        step.reason =
            llvm::formatv("the mbarrier at offset {0} {1}", range.offset, barrier.describe());
    }
    previous = &lane;
    lane.set(isOver);
    if (suspends && !isOver)
      step.waiting |= laneBit(lane.index);
  });
}

static void fenceAsyncProxy(Step &step) {
  Knowledge &knowledge = step.warp.knowledge;
  knowledge.fenced.join(knowledge.finished);
  knowledge.fenced.raise(step.warp.agent, step.warp.now++);
}

InstructionTable mlir::tile::sim::nvidiaBarrierInstructions() {
  using enum Convergence;
  static constexpr Instruction kTable[] = {
      {"bar.warp.sync", [](Step &step) { step.warp.synchronizeLanes(); }, Mask},
      {"{bar,barrier}{,.cta}.sync{,.aligned}{,.all,.count}", useNamedBarrier<true>, LiveLanes},
      {"{bar,barrier}{,.cta}.arrive{,.aligned}{,.count}", useNamedBarrier<false>, LiveLanes},
      {"barrier.cluster.arrive*", arriveAtCluster, LiveLanes, 90},
      {"barrier.cluster.wait*", waitForCluster, LiveLanes, 90},

      {"mbarrier.init*", initializeMBarrier},
      {"mbarrier.inval*", invalidateMBarrier},
      {"mbarrier.arrive.expect.tx*", arriveAtMBarrier, None, 90},
      {"mbarrier.arrive{,.shared*,.scope*,.relaxed*,.release*,.b64}", arriveAtMBarrier},
      {"mbarrier.expect.tx*", expectBytes, None, 90},
      {"mbarrier.try.wait*", waitAtMBarrier<true>, None, 90},
      {"mbarrier.test.wait*", waitAtMBarrier<false>},

      {"fence.proxy.async.global", ignore, None, 90},
      {"fence.proxy.async{,.shared*}", fenceAsyncProxy, None, 90},
      {"fence.{mbarrier.init,proxy.tensormap}*", ignore, None, 90},
      {"{membar,fence.sc,fence.acq.rel}.*", ignore},
  };
  return kTable;
}
