// NVIDIA's special registers, exchanges between lanes, and register reallocation.

#include "Instructions/Instructions.h"
#include "Step.h"

using namespace mlir::tile::sim;

/// Operands: member mask, value, lane or distance, and segment mask with clamp.
static void shuffle(Step &step) {
  bool up = step.site.has("up");
  bool down = step.site.has("down");
  bool butterfly = step.site.has("bfly");
  step.forEachLane([&](Lane &lane) {
    int b = lane.get<int>(2) & 31;
    int segment = lane.get<int>(3) >> 8 & 31;
    int start = lane.index & segment;
    int limit = start | (lane.get<int>(3) & 31 & ~segment);
    int source = up          ? lane.index - b
                 : down      ? lane.index + b
                 : butterfly ? lane.index ^ b
                             : start | (b & ~segment);
    bool isValid = up ? source >= limit : source <= limit;
    source = isValid ? source : lane.index;
    // The value of a lane that takes no part is undefined.
    bool takesPart = step.lanes & lane.integer(0) & laneBit(source);
    lane.set(takesPart ? step.warp.lanes[source].get<uint32_t>(1) : UINT32_MAX);
    lane.set(isValid, sizeof(uint32_t));
  });
}

/// The members of `lane`'s mask whose second operand is `value`.
static uint32_t membersWith(Step &step, const Lane &lane, uint64_t value) {
  uint32_t members = 0;
  for (const Lane &other : step.warp.lanes)
    if (step.lanes & lane.integer(0) & laneBit(other.index) && other.integer(1) == value)
      members |= laneBit(other.index);
  return members;
}

/// Operands: value and member mask.
static void reduce(Step &step) {
  const std::string &operation = step.site.words[2];
  if ((step.uniform(1) & step.warp.live) != step.lanes) {
    step.waiting = step.lanes;
    return;
  }
  std::optional<int64_t> total;
  step.forEachLane([&](Lane &lane) {
    int64_t value = lane.get<int32_t>(0);
    total = !total               ? value
            : operation == "add" ? *total + value
            : operation == "min" ? std::min(*total, value)
                                 : std::max(*total, value);
  });
  step.map([&](Lane &) { return total.value_or(0); });
}

static void elect(Step &step) {
  step.forEachLane([&](Lane &lane) {
    int leader = std::countr_zero(step.lanes & lane.integer(0));
    lane.set(leader);
    lane.set(lane.index == leader, sizeof leader);
  });
}

static void mapToRank(Step &step) {
  step.map([&](Lane &lane) {
    if (lane.integer(1) >= step.cluster.blocks.size())
      fault("the cluster has {0} blocks, so none has rank {1}", step.cluster.blocks.size(),
            lane.integer(1));
    return (lane.integer(0) & ~(uint64_t{0xff} << kRankShift)) | lane.integer(1) << kRankShift;
  });
}

static void setRegisterCount(Step &step) {
  const Kernel &kernel = step.grid.kernel;
  int wanted = static_cast<int>(step.uniform(0));
  if (wanted < 24 || wanted > 256 || wanted % 8)
    fault("the register count must be a multiple of 8 from 24 to 256, not {0}", wanted);
  if (!kernel.requiredThreads && !kernel.maxThreads && !kernel.maxRegisters)
    fault("ptxas ignores setmaxnreg in a kernel without reqntid, maxntid or maxnreg");

  // Without maxnreg the count at entry is ptxas's choice. Assume the most that fits.
  constexpr int kRegisterFile = 65536;
  int residentThreads = step.grid.launch.threads * std::max(kernel.minResidentBlocks, 1);
  int most = kRegisterFile / residentThreads / 8 * 8;
  int &registers = step.warpgroup().registers;
  int known = registers ? registers : kernel.maxRegisters;
  int held = known ? known : std::min(most, 256);
  if (step.site.has("dec") ? wanted > held : wanted < known)
    fault("the warpgroup has {0} registers, so it cannot go this way to {1}", held, wanted);
  if (wanted - held > step.block.spareRegisters) {
    step.waiting = step.lanes;
    step.reason = llvm::formatv("it needs {0} more registers, and {1} are spare", wanted - held,
                                step.block.spareRegisters);
    return;
  }
  step.block.spareRegisters -= wanted - held;
  registers = wanted;
}

InstructionTable mlir::tile::sim::nvidiaWarpInstructions() {
  using enum Convergence;
  static constexpr Instruction kTable[] = {
      {"read.ptx.sreg.tid.x", special<[](Step &, Lane &lane) { return lane.thread; }>},
      {"read.ptx.sreg.laneid", special<[](Step &, Lane &lane) { return lane.index; }>},
      {"read.ptx.sreg.lanemask.lt",
       special<[](Step &, Lane &lane) { return laneBit(lane.index) - 1; }>},
      {"read.ptx.sreg.warpsize", special<[](Step &, Lane &) { return 32; }>},
      {"read.ptx.sreg.ntid.x", special<[](Step &s, Lane &) { return s.grid.launch.threads; }>},
      {"read.ptx.sreg.ctaid.x", special<[](Step &s, Lane &) { return s.block.id; }>},
      {"read.ptx.sreg.nctaid.x", special<[](Step &s, Lane &) { return s.grid.blocks; }>},
      {"read.ptx.sreg.{tid,ctaid}.[yz]", special<[](Step &, Lane &) { return 0; }>},
      {"read.ptx.sreg.{ntid,nctaid}.[yz]", special<[](Step &, Lane &) { return 1; }>},
      {"read.ptx.sreg.cluster.{ctarank,ctaid.x}",
       special<[](Step &s, Lane &) { return s.block.rank; }>, None, 90},
      {"read.ptx.sreg.cluster.{nctarank,nctaid.x}",
       special<[](Step &s, Lane &) { return s.grid.launch.cluster; }>, None, 90},
      {"read.ptx.sreg.clusterid.x",
       special<[](Step &s, Lane &) { return s.block.id / s.grid.launch.cluster; }>, None, 90},
      {"read.ptx.sreg.nclusterid.x",
       special<[](Step &s, Lane &) { return s.grid.blocks / s.grid.launch.cluster; }>, None, 90},

      {"shfl.sync.{idx,up,down,bfly}.*", shuffle, Mask},
      {"vote.{ballot.sync,sync.ballot.b32}",
       special<[](Step &s, Lane &lane) { return membersWith(s, lane, 1); }>, Mask},
      {"vote.{any.sync,sync.any.pred}",
       special<[](Step &s, Lane &lane) { return membersWith(s, lane, 1) != 0; }>, Mask},
      {"vote.{all.sync,sync.all.pred}",
       special<[](Step &s, Lane &lane) { return membersWith(s, lane, 0) == 0; }>, Mask},
      {"match.any.sync.*",
       special<[](Step &s, Lane &lane) { return membersWith(s, lane, lane.integer(1)); }>, Mask},
      {"redux.sync.{add,min,max}", reduce},
      {"elect.sync", elect, Mask, 90},
      {"mapa{,.*}", mapToRank, None, 90},
      {"setmaxnreg.{inc,dec}.sync.aligned.u32", setRegisterCount, Warpgroup, 90},
      // Launches never overlap here.
      {"griddepcontrol.{wait,launch.dependents}", ignore, None, 90},
      {"nanosleep{,.u32}", ignore},
  };
  return kTable;
}
