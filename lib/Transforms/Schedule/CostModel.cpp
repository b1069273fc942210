// Predicts the time of a grouped product from the traffic through each part of the chip.
//
// The factors are fitted to an H100, so that the model's pick loses least against the best of a
// sweep. They include the clock that a card gives up at its power limit.

#include "ProductSchedule.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

/// Cycles from asking for global memory to having it, under load.
constexpr double kLatency = 1200;
/// The multiprocessors' clock falls under load, and the memory's does not.
constexpr double kThrottling = 1.06;
constexpr double kSharedBytesPerCycle = 128;

namespace {
/// The cycles of one tile on each resource of a multiprocessor.
struct TileCost {
  /// Cycles in which the multiprocessor can do nothing else.
  double busy = 0;
  /// Cycles that pass for one block, whether or not another fills the gaps.
  double elapsed = 0;
  /// Cycles of the epilogue that hide behind the next tile, if there is one.
  double hidden = 0;
};
} // namespace

/// The time of work that overlaps, but never perfectly. A higher `power` means better.
static double overlapped(std::initializer_list<double> cycles, double power) {
  double sum = 0;
  for (double part : cycles)
    sum += std::pow(part, power);
  return std::pow(sum, 1 / power);
}

/// Cycles that threads spend to bring `bytes` of an operand to shared memory.
static double copyCycles(const Target &target, CopyEngine engine, const OperandFacts &operand,
                         double bytes) {
  if (engine == CopyEngine::Tensor)
    return 0;
  double instructions = bytes / operand.vectorBytes / target.lanes;
  return std::max(2 * instructions, bytes / kSharedBytesPerCycle *
                                        (engine == CopyEngine::Registers ? 2.6
                                         : target.hasTensorCopies        ? 2.1
                                                                         : 1));
}

/// The least that a step can take, given how many steps' operands are on their way at once.
static double waitCycles(const Target &target, const Product &product, const Schedule &schedule,
                         double transfer) {
  // Producers that look up new rows in each step cannot go any faster than this.
  double lookups = schedule.producers && product.raggedInDepth &&
                           (product.lhs.gathered || product.weights.gathered)
                       ? 700
                       : 0;
  if (schedule.slowestEngine() != CopyEngine::Registers)
    return std::max(lookups, (kLatency + transfer) / (schedule.stages - schedule.turns + 0.1));
  if (!schedule.producers)
    return kLatency;
  double accesses =
      static_cast<double>(schedule.m) / product.lhs.vectorBytes +
      static_cast<double>(schedule.n) * product.accumulators / product.weights.vectorBytes;
  return kLatency +
         16 * accesses * schedule.k * product.elementBytes / target.lanes / schedule.producers;
}

/// A row shorter than a cache line wastes part of each request.
static bool wastesLines(const Product &product, const Schedule &schedule) {
  return schedule.k * product.elementBytes < 128 &&
         (product.lhs.contiguousInDepth || product.weights.contiguousInDepth);
}

static TileCost tileCost(const Target &target, const Product &product, const Schedule &schedule,
                         double rows) {
  const Throughput &rate = target.throughput;
  const MatrixInstruction &instruction = *schedule.instruction;
  bool scalar = instruction.kind == MatrixInstruction::Kind::Scalar;
  bool holdsFewRows = instruction.holdsFewRows();
  bool threadsCopy = schedule.slowestEngine() != CopyEngine::Tensor || product.hasScales;
  double columns = static_cast<double>(schedule.n) * product.accumulators;
  double lineBytes = static_cast<double>(schedule.k) * product.elementBytes;
  double copiedRows = schedule.lhsCopy == CopyEngine::Tensor ? rows : schedule.m;

  double multiply = rows * columns * schedule.k /
                    (scalar ? rate.scalarMacs : rate.matrixMacs * 2 / product.elementBytes);
  // A warpgroup instruction reads both its operands. A warp keeps each for all that it multiplies.
  double rowReads = !schedule.usesWarpgroups() ? schedule.warps[kColumn] * product.accumulators
                    : holdsFewRows             ? columns / schedule.width(product)
                                               : columns / instruction.n;
  double columnReads = holdsFewRows ? rows / instruction.m : schedule.warps[kRow];
  // For scalar products, lanes read the same vectors, which is not free.
  double shared = (rows * rowReads + columns * columnReads) * lineBytes / kSharedBytesPerCycle *
                  (scalar ? 3 : 1);
  double copy = copyCycles(target, schedule.lhsCopy, product.lhs, copiedRows * lineBytes) +
                copyCycles(target, schedule.weightCopy, product.weights, columns * lineBytes);
  double cache = (rows * schedule.stack / schedule.cluster + columns / schedule.stack) * lineBytes /
                 rate.cacheBytes;
  // Multicast spares the cache, and not the way into a multiprocessor.
  cache = std::max(cache, (rows + columns) * lineBytes / (1.5 * rate.cacheBytes));
  // Bytes that move cost power, and so time, even when they are hidden.
  double step = overlapped({multiply, shared + copy, cache}, 12) +
                (schedule.producers ? 0.045 * cache + 0.08 * shared : 0.15 * cache + 0.12 * shared);
  // Too few warps leave the units idle whenever one of them waits.
  int issuers = schedule.consumers() * schedule.turns * schedule.blocks;
  step += (issuers < 8 ? (schedule.usesWarpgroups() ? 0.09 : 0.25) * multiply * 4 / issuers : 0) +
          (!schedule.producers || !threadsCopy ? 9
           : product.raggedInDepth             ? 160
                                               : 40);
  // Without turns, the matrix units pause whenever both warpgroups are between two steps.
  if (schedule.usesWarpgroups() && schedule.turns == 1 && !threadsCopy &&
      product.weights.contiguousInDepth)
    step += 0.016 * multiply;
  // They also pause at a barrier and while threads issue their copies, unless another block runs.
  if (!schedule.producers && schedule.slowestEngine() == CopyEngine::Async &&
      !target.asyncCopiesAreLinear)
    step += 48.0 * schedule.consumers() / (schedule.blocks * schedule.blocks);
  // Adding up each step is cheap, unless each thread must read the scales of many rows.
  if (schedule.promotes(product))
    step += rows * columns / rate.scalarMacs *
            (schedule.usesWarpgroups() && !holdsFewRows && product.hasScales ? 2.4 : 0.4);
  // A long run of scalar products misses in the instruction cache, and makes ptxas spill.
  constexpr int kLongestRun = 1024;
  if (scalar && rows * columns * schedule.k > kLongestRun * schedule.consumers() * target.lanes)
    step *= 1.1;
  if (!scalar && wastesLines(product, schedule))
    step += 0.2 * cache * 128 / lineBytes;
  // The blocks of a cluster wait for each other wherever their steps differ.
  if (schedule.stack > 1 || (schedule.cluster > 1 && threadsCopy))
    step *= schedule.stack > 1 && !product.hasScales ? 1.065 : 1.11;

  double wait = waitCycles(target, product, schedule, cache);
  // Without turns, a warpgroup starts a step only once its last has drained.
  if (schedule.usesWarpgroups())
    wait = std::max(wait,
                    200 + (schedule.turns > 1 ? 0 : multiply * kWarpgroup / schedule.consumers()));

  double steps = std::ceil(static_cast<double>(product.depth) / schedule.k);
  double epilogue = 430 + rows * schedule.n *
                              ((product.outputBytes + product.inputBytes) / 28.0 +
                               product.specialFunctions / 8.0);
  // With turns, nothing gives busy producers the time to find their next tile.
  double hidden = 0;
  if (schedule.turns > 1)
    hidden = std::min(epilogue, steps * step) - 0.1 * epilogue -
             (threadsCopy && schedule.deal == Dealing::Queue ? (product.raggedInDepth ? 6000 : 1400)
                                                             : 0);
  epilogue -= hidden;
  return {steps * step + epilogue,
          steps * std::max(step, wait) + epilogue + (schedule.producers ? 0 : kLatency), hidden};
}

static Estimate estimateLoad(const Target &target, const Product &product, const Schedule &schedule,
                             Load load) {
  const Throughput &rate = target.throughput;
  bool queued = schedule.deal == Dealing::Queue;
  double rows = std::max(1.0, load.rows);
  auto columns = static_cast<double>(std::max<int64_t>(1, product.columns));
  auto depth = static_cast<double>(product.depth);
  double groups = std::clamp(load.groups, 1.0, rows);
  double columnBlocks =
      std::ceil(columns * schedule.stack / (schedule.n * schedule.cluster)) * schedule.cluster;

  // Routing is uneven, so groups are sampled around their mean size.
  constexpr std::array kQuantiles{-1.5, -0.9, -0.5, -0.15, 0.15, 0.5, 0.9, 1.5};
  double mean = rows / groups,
         spread = groups > 1 && !product.isBatch ? std::sqrt(0.2 * mean * mean + mean - 1) : 0;
  double tiles = 0, weightReads = 0;
  TileCost total;
  for (double quantile : kQuantiles) {
    double size = std::max(1.0, mean + quantile * spread),
           rowTiles = std::ceil(size / (schedule.m * schedule.stack));
    double rowSteps = std::ceil(size / schedule.rowStep) / rowTiles / schedule.stack;
    TileCost one = tileCost(target, product, schedule, std::max(1.0, rowSteps) * schedule.rowStep);
    double count = groups / kQuantiles.size() * rowTiles * columnBlocks;
    tiles += count;
    // Row tiles of one group drift apart, and the later ones miss some of the weights in the cache.
    weightReads += (1 + (queued ? 0.24 : 0.3) * (1 - 1 / rowTiles)) / kQuantiles.size();
    total.busy += count * one.busy;
    total.elapsed += count * one.elapsed;
    total.hidden += count * one.hidden;
  }

  // In rounds, the block that happens to be slowest sets the time.
  double share = tiles / rate.multiprocessors;
  double rounds = share <= schedule.blocks ? std::ceil(share)
                  : queued ? share + 0.12
                           : std::ceil(share) * (share > 2 * schedule.blocks ? 1.07 : 1);
  double compute = kThrottling * rounds * total.busy / tiles;
  double waiting =
      std::max(1.0, queued ? rounds / schedule.blocks : std::ceil(rounds / schedule.blocks)) *
      total.elapsed / tiles;
  double bytes = (groups * weightReads * columns * product.accumulators + rows) * depth *
                     product.elementBytes +
                 rows * columns * (product.outputBytes + product.inputBytes);
  double memory = bytes / rate.memoryBytes;
  if (wastesLines(product, schedule))
    memory *= 1 + 12.0 / (schedule.k * product.elementBytes);
  // Of the blocks, those that a cluster has beyond the last column.
  double idleShare = 1 - std::ceil(columns / schedule.n) / columnBlocks;
  // The memory idles a little while uneven rounds end, and while a lone warpgroup stores.
  if (schedule.producers)
    memory *= 1 + (!queued && share > schedule.blocks && mean > 1 ? 0.017 : 0) +
              (schedule.consumers() * schedule.turns * schedule.blocks < 8 ? 0.006 : 0) +
              (schedule.stack > 1     ? 0.03
               : schedule.cluster > 1 ? 0.002 + 0.6 * idleShare
                                      : 0) +
              (schedule.drifts(product) ? (share > schedule.blocks ? 0.006 : 0.03) : 0);
  double cycles = std::max(overlapped({compute, memory}, 6),
                           schedule.producers ? overlapped({waiting, memory}, 6) : waiting);
  if (schedule.producers) {
    // Latency varies, and a short ring cannot ride that out.
    double spare = std::clamp(schedule.stages - schedule.turns, 1, 4);
    cycles *= 1 + 0.1 / (spare * spare);
    // But all slots are asked for at once, so the first of a deep ring comes late.
    cycles += 0.005 * std::min<double>(schedule.blocks, std::ceil(share)) *
              target.sharedBytesFor(schedule.blocks);
  }
  // The chip fills and drains once, and starting a kernel takes a few microseconds.
  cycles += (0.07 * total.elapsed + 0.55 * std::max(0.0, total.hidden)) / tiles +
            (schedule.cluster > 1 ? 5000 : 0) + (queued ? 750 : 0) +
            90.0 * (schedule.consumers() * schedule.turns + schedule.producers) + 8000;
  return {cycles, memory > compute ? "memory bandwidth" : "the multiprocessors"};
}

Estimate mlir::tile::estimate(const Target &target, const Product &product,
                              const Schedule &schedule) {
  Estimate mean{1, {}};
  for (Load load : llvm::reverse(product.loads)) {
    Estimate one = estimateLoad(target, product, schedule, load);
    mean = {mean.cycles * one.cycles, one.limit};
  }
  return {std::pow(mean.cycles, 1.0 / static_cast<double>(product.loads.size())), mean.limit};
}
