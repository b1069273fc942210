// AMD's identifiers, exchanges between lanes, barrier and scheduling hints.

#include "Instructions/Instructions.h"
#include "Step.h"

using namespace mlir::tile::sim;

/// Adds to the second operand the bits of the first that belong to lower lanes.
template <int firstLane>
static void countLowerLanes(Step &step) {
  step.map([](Lane &lane) {
    LaneMask lower = lane.integer(0) << firstLane & (laneBit(lane.index) - 1);
    return lane.integer(1) + std::popcount(lower);
  });
}

static void ballot(Step &step) {
  LaneMask votes = 0;
  step.forEachLane([&](Lane &lane) { votes |= lane.integer(0) << lane.index; });
  step.map([&](Lane &) { return votes; });
}

static void readLane(Step &step) {
  int source = step.site.operands.size() > 1 ? static_cast<int>(step.uniform(1) % kMaxLanes)
                                             : step.first().index;
  if (!(step.lanes & laneBit(source)))
    fault("lane {0} is not active, so its value is undefined", source);
  step.forEachLane([&](Lane &lane) {
    std::memcpy(lane.result(), step.warp.lanes[source].operand(0), step.site.result.size);
  });
}

/// A 32-bit operand of another lane. An inactive lane gives zero.
static uint32_t operandOfLane(Step &step, uint64_t source, size_t operand) {
  source %= kMaxLanes;
  return step.lanes >> source & 1 ? step.warp.lanes[source].get<uint32_t>(operand) : 0;
}

/// Exchanges the odd runs of `run` lanes in the first operand with the even runs in the second.
template <int run>
static void swapRuns(Step &step) {
  step.forEachLane([&](Lane &lane) {
    bool isOdd = lane.index & run;
    lane.set(operandOfLane(step, lane.index & ~run, isOdd));
    lane.set(operandOfLane(step, lane.index | run, isOdd), sizeof(uint32_t));
  });
}

InstructionTable mlir::tile::sim::amdWaveInstructions() {
  using enum Convergence;
  static constexpr Instruction kTable[] = {
      {"workitem.id.x", special<[](Step &, Lane &lane) { return lane.thread; }>},
      {"workgroup.id.x", special<[](Step &step, Lane &) { return step.block.id; }>},
      {"{workitem,workgroup}.id.[yz]", special<[](Step &, Lane &) { return 0; }>},
      {"wavefrontsize", special<[](Step &, Lane &) { return kMaxLanes; }>},
      {"mbcnt.lo", countLowerLanes<0>},
      {"mbcnt.hi", countLowerLanes<32>},
      {"ballot.i64", ballot},
      {"{readlane,readfirstlane}.*", readLane},
      {"ds.bpermute",
       special<[](Step &step, Lane &lane) { return operandOfLane(step, lane.integer(0) / 4, 1); }>},
      {"permlane16.swap", swapRuns<16>, Warp, 950},
      {"permlane32.swap", swapRuns<32>, Warp, 950},
      {"s.barrier", [](Step &step) { arriveAtBarrier(step, 0, 0, true); }, LiveLanes},
      {"{sched.barrier,sched.group.barrier,iglp.opt,wave.barrier,s.setprio,s.nop,s.sleep}", ignore},
  };
  return kTable;
}
