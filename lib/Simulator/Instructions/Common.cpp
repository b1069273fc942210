// LLVM's own loads, stores, atomics and control.

#include "Instructions/Instructions.h"
#include "Step.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir::tile::sim;
using Kind = Access::Kind;

/// No instruction moves more at once.
static constexpr uint64_t kWidestAccess = 16;

static bool isShared(const Step &step, uint64_t address) {
  char space = step.site.words[1][0];
  return space == 's' || (address & (kGlobalWindow | kSharedWindow)) == kSharedWindow;
}

template <bool isWrite>
static void accessMemory(Step &step) {
  const Site &site = step.site;
  uint32_t size = isWrite ? site.result.offset - site.operands[1].offset : site.result.size;
  uint32_t alignment = std::min(site.alignment, kWidestAccess);
  LaneAddresses offsets;
  LaneMask sharedLanes = 0;
  bool isUniform = true;
  step.forEachLane([&](Lane &lane) {
    uint64_t address = lane.integer(0);
    isUniform &= address == step.first().integer(0);
    std::byte *bytes = nullptr;
    if (isShared(step, address)) {
      SharedRange range = step.shared(address, size, alignment);
      bytes = range.data();
      step.touch(range, step.access(isWrite ? Kind::Write : Kind::Read),
                 isWrite && std::memcmp(bytes, lane.operand(1), size) == 0);
      offsets[lane.index] = range.offset;
      sharedLanes |= laneBit(lane.index);
    } else {
      bytes = step.unshared(address, size, alignment);
    }
    if constexpr (isWrite)
      std::memcpy(bytes, lane.operand(1), size);
    else
      std::memcpy(lane.result(), bytes, size);
  });

  if (!sharedLanes) {
    // AMD's vmcnt counts the access, unless it may become a scalar load.
    if (step.grid.chip.vendor == Vendor::Amd && !isUniform && site.has("global"))
      ++step.block.copies[step.warp.lanes[0].thread].loadGroups;
    return;
  }
  // The back end splits an access into pieces that its alignment allows. Each has the same
  // conflicts, since all lanes move on by the same number of bytes.
  uint32_t width = llvm::MinAlign(alignment, size);
  for (uint32_t done = 0; done < size; done += width)
    step.countBanks(isWrite ? "store" : "load", isWrite, width, sharedLanes, offsets);
}

static uint64_t combine(std::string_view operation, uint64_t old, uint64_t value, unsigned bits) {
  bool isSignedLess = llvm::SignExtend64(old, bits) < llvm::SignExtend64(value, bits);
  if (operation == "add")
    return old + value;
  if (operation == "sub")
    return old - value;
  if (operation == "and")
    return old & value;
  if (operation == "or")
    return old | value;
  if (operation == "xor")
    return old ^ value;
  if (operation == "min" || operation == "max")
    return isSignedLess == (operation == "min") ? old : value;
  if (operation == "umin" || operation == "umax")
    return (old < value) == (operation == "umin") ? old : value;
  if (operation == "uinc")
    return old >= value ? 0 : old + 1;
  return value;
}

static void updateAtomically(Step &step) {
  uint32_t size = step.site.result.size;
  step.forEachLane([&](Lane &lane) {
    uint64_t address = lane.integer(0);
    std::byte *bytes = nullptr;
    if (isShared(step, address)) {
      SharedRange range = step.shared(address, size, size);
      step.touch(range, step.access(Kind::Atomic));
      bytes = range.data();
    } else {
      bytes = step.unshared(address, size, size);
    }
    uint64_t old = 0;
    std::memcpy(&old, bytes, size);
    uint64_t updated = combine(step.site.words[2], old, lane.integer(1), size * 8);
    std::memcpy(bytes, &updated, size);
    lane.set(old);
  });
}

static void giveSharedBase(Step &step) {
  step.map([&](Lane &) { return uint64_t{kSharedBase} + (step.block.rank << kRankShift); });
}

static void countTrip(Step &step) {
  constexpr uint64_t kMaxTrips = 1 << 22;
  if (++step.warp.loopTrips > kMaxTrips)
    fault("the warp has made over {0} loop trips; it loops for ever, or waits for a later block, "
          "which the simulator starts only when this one has ended",
          kMaxTrips);
}

InstructionTable mlir::tile::sim::commonInstructions() {
  static constexpr Instruction kTable[] = {
      {"load.{shared,global,generic}", accessMemory<false>},
      {"store.{shared,global,generic}", accessMemory<true>},
      {"atomicrmw.*.{add,sub,and,or,xor,min,max,umin,umax,xchg,uinc.wrap}", updateAtomically},
      {"shared.base", giveSharedBase},
      {"loop", countTrip},
      {"trap", [](Step &) { fault("the kernel trapped"); }},
      {"unreachable", [](Step &) { fault("the kernel reached code that is marked unreachable"); }},
  };
  return kTable;
}
