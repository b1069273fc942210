// Schedules for grouped products: list the candidates, drop the illegal ones, rank the rest.

#ifndef TILE_TRANSFORMS_SCHEDULE_PRODUCTSCHEDULE_H
#define TILE_TRANSFORMS_SCHEDULE_PRODUCTSCHEDULE_H

#include "tile/Analysis/Kernel.h"

namespace mlir::tile {

/// How an operand lies in global memory.
struct OperandFacts {
  /// The widest access that is legal anywhere in it.
  int vectorBytes = 0;
  bool suitsTensorMap = false;
  bool contiguousInDepth = false;
  bool gathered = false;
};

/// One call that a kernel should be good at: its rows, and the groups that they go to.
struct Load {
  double rows = 0, groups = 0;
};

/// A grouped product at its typical sizes.
struct Product {
  SmallVector<Load, 3> loads;
  int64_t columns = 0, depth = 0;
  int elementBytes = 0;
  /// Of an element of all outputs together, and of one output of each type.
  int outputBytes = 0, outputTypeBytes = 0;
  /// All groups have the same rows, and may differ in depth.
  bool isBatch = false, raggedInDepth = false;
  /// Of each group of a batch, if they are static.
  std::optional<int64_t> batchRows;
  bool hasScales = false, quantizes = false, shufflesSums = false;
  /// Special functions that the epilogue evaluates for each element.
  int specialFunctions = 0;
  int accumulators = 1;
  /// Tensors that the epilogue reads, and the bytes of an element of those that are whole tiles.
  int inputs = 0, inputBytes = 0;
  OperandFacts lhs, weights;
  /// One vector holds a row's scales for several steps.
  bool scalesComeInVectors = false;
  bool outputSuitsTensorMap = false;
  bool transposesOutput = false;
};

/// The fields of `#tile.schedule`, all decided.
struct Schedule {
  const MatrixInstruction *instruction = nullptr;
  int m = 0, n = 0, k = 0;
  Point warps{};
  int kPack = 1;
  CopyEngine lhsCopy = CopyEngine::Registers, weightCopy = CopyEngine::Registers;
  CopyEngine scaleCopy = CopyEngine::Any, store = CopyEngine::Registers;
  int stages = 1, producers = 0, turns = 1, cluster = 1, stack = 1, blocks = 1, band = 1;
  int rowStep = 0, piece = 0, buffers = 1;
  Dealing deal = Dealing::Any;
  ShuffleRule shuffle = ShuffleRule::Cheapest;

  int consumers() const { return warps[kRow] * warps[kColumn]; }
  MmaTiling tiling() const { return {instruction, {m, n}, warps, kPack}; }
  bool usesWarpgroups() const { return instruction->kind == MatrixInstruction::Kind::Warpgroup; }
  /// Each step's sum goes to registers of its own before it joins the accumulator.
  bool promotes(const Product &product) const {
    return product.hasScales || instruction->losesPrecision;
  }
  /// The columns of one sum.
  int width(const Product &product) const;
  /// Of an element in the buffers that the epilogue passes through.
  int stagedBytes(const Product &product) const;
  /// Neighbouring blocks share the memory pages of row-major weights. Whether the ring is deep
  /// enough, and K long enough, for them to drift apart.
  bool drifts(const Product &product) const;
  CopyEngine slowestEngine() const { return std::min(lhsCopy, weightCopy); }

  ScheduleAttr toAttr(MLIRContext *context) const;
};

/// The geometric mean of the cycles that the loads should take, and what limits the first.
struct Estimate {
  double cycles = 0;
  llvm::StringRef limit;
};

Estimate estimate(const Target &target, const Product &product, const Schedule &schedule);

struct Candidate {
  Schedule schedule;
  Estimate cost;

  bool operator<(const Candidate &other) const { return cost.cycles < other.cost.cycles; }
};

/// The legal schedules that agree with the fields of `wanted`. If there is none,
/// reports at `op` why the nearest candidate is not legal.
FailureOr<std::vector<Candidate>> listSchedules(Operation *op, const Target &target,
                                                const Product &product, ScheduleAttr wanted);

struct Choice {
  Schedule schedule;
  std::string reason;
};

/// For the ops that only stream through memory: elementwise, combine and route.
Choice chooseStreamingSchedule(Operation *op, const Target &target);

/// Why the instruction and the warps cannot compute the tile. Empty if they can.
std::string checkTiling(const Target &target, const Schedule &schedule, int elementBytes);

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_SCHEDULE_PRODUCTSCHEDULE_H
