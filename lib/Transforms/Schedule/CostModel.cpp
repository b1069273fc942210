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

/// The time of work that overlaps, but never perfectly. A higher `power` means better.
static double overlapped(std::initializer_list<double> cycles, int power) {
  double sum = 0;
  for (double part : cycles)
    sum += __builtin_powi(part, power);
  return std::pow(sum, 1.0 / power);
}

namespace {

/// The cycles of a tile on a multiprocessor.
struct TileCost {
  /// Cycles in which the multiprocessor can do nothing else.
  double busy = 0;
  /// Cycles that pass for one block, whether or not another fills the gaps.
  double elapsed = 0;
  /// Cycles of the epilogue that hide behind the next tile, if there is one.
  double hidden = 0;
};

/// The tiles of a load.
struct Tiles {
  double count = 0;
  TileCost mean;
  /// How often each weight comes from memory.
  double weightReads = 0;
};

class CostModel {
public:
  CostModel(const Target &target, const Product &product, const Schedule &schedule)
      : target(target), rate(target.throughput), product(product), schedule(schedule),
        isScalar(schedule.instruction->kind == MatrixInstruction::Kind::Scalar),
        threadsCopy(schedule.slowestEngine() != CopyEngine::Tensor || product.hasScales),
        queued(schedule.deal == Dealing::Queue),
        issuers(schedule.consumers() * schedule.turns * schedule.blocks),
        tileColumns(static_cast<double>(schedule.n) * product.accumulators),
        lineBytes(static_cast<double>(schedule.k) * product.elementBytes),
        columns(static_cast<double>(std::max<int64_t>(1, product.columns))),
        columnBlocks(std::ceil(columns * schedule.stack / (schedule.n * schedule.cluster)) *
                     schedule.cluster) {}

  Estimate estimate(Load load) const;

private:
  // The cycles of one step along K, for a tile of so many rows.
  double multiplyCycles(double rows) const;
  double sharedCycles(double rows) const;
  double cacheCycles(double rows) const;
  /// Those that threads spend to bring `lines` of an operand to shared memory.
  double copyCycles(CopyEngine engine, const OperandFacts &operand, double lines) const;
  /// Those in which the matrix units have nothing to do.
  double pauseCycles(double rows) const;
  double stepCycles(double rows) const;
  /// The least that a step can take, given how many steps' operands are on their way at once.
  double waitCycles(double rows) const;

  TileCost tileCost(double rows) const;
  Tiles cutIntoTiles(double rows, double groups) const;
  double memoryCycles(double rows, double groups, const Tiles &tiles) const;

  /// A row shorter than a cache line wastes part of each request.
  bool wastesLines() const {
    return lineBytes < 128 && (product.lhs.contiguousInDepth || product.weights.contiguousInDepth);
  }
  /// Whether the warps that multiply also ask for each vector of a later step.
  bool copiesBetweenSteps() const {
    return !schedule.producers && schedule.slowestEngine() == CopyEngine::Async &&
           !target.asyncCopiesAreLinear;
  }

  const Target &target;
  const Throughput &rate;
  const Product &product;
  const Schedule &schedule;
  bool isScalar, threadsCopy, queued;
  /// The warps that multiply on one multiprocessor.
  int issuers;
  /// Of a tile: the columns of all its weights, and the bytes of a row in one step.
  double tileColumns, lineBytes;
  /// Of the result, and the blocks that lie along them.
  double columns, columnBlocks;
};

} // namespace

double CostModel::multiplyCycles(double rows) const {
  // Scalar products share their issue slots with the reads of their operands.
  return rows * tileColumns * schedule.k /
         (isScalar ? 0.8 * rate.scalarMacs : rate.matrixMacs * 2 / product.elementBytes);
}

double CostModel::sharedCycles(double rows) const {
  const MatrixInstruction &instruction = *schedule.instruction;
  // A warpgroup instruction reads both its operands. A warp keeps each for all that it multiplies.
  double rowReads = !schedule.usesWarpgroups()   ? schedule.warps[kColumn] * product.accumulators
                    : instruction.holdsFewRows() ? tileColumns / schedule.width(product)
                                                 : tileColumns / instruction.n;
  double columnReads = instruction.holdsFewRows() ? rows / instruction.m : schedule.warps[kRow];
  // For scalar products, several lanes read each vector, which is not free.
  return (rows * rowReads + tileColumns * columnReads) * lineBytes / kSharedBytesPerCycle *
         (isScalar ? 3 : 1);
}

double CostModel::cacheCycles(double rows) const {
  double requested = rows * schedule.stack / schedule.cluster + tileColumns / schedule.stack;
  // Multicast spares the cache, and not the way into a multiprocessor.
  return std::max(requested, (rows + tileColumns) / 1.5) * lineBytes / rate.cacheBytes;
}

double CostModel::copyCycles(CopyEngine engine, const OperandFacts &operand, double lines) const {
  if (engine == CopyEngine::Tensor)
    return 0;
  double bytes = lines * lineBytes, instructions = bytes / operand.vectorBytes / target.lanes;
  double passes = engine == CopyEngine::Registers ? 2.6 : target.hasTensorCopies ? 2.1 : 1;
  return std::max(2 * instructions, bytes / kSharedBytesPerCycle * passes);
}

double CostModel::pauseCycles(double rows) const {
  double cycles = 9;
  // Slots that threads have filled need a fence.
  if (schedule.producers && threadsCopy)
    cycles = product.raggedInDepth ? 160 : 40;
  // Too few warps leave the units idle whenever one of them waits.
  if (issuers < 8)
    cycles += (schedule.usesWarpgroups() ? 0.09 : 0.25) * multiplyCycles(rows) * 4 / issuers;
  // Without turns, both warpgroups may be between two steps at once.
  if (schedule.usesWarpgroups() && schedule.turns == 1 && !threadsCopy &&
      product.weights.contiguousInDepth)
    cycles += 0.016 * multiplyCycles(rows);
  // Warps that meet at a barrier and then issue copies leave a gap, unless other blocks fill it.
  if (copiesBetweenSteps())
    cycles += 48.0 * schedule.consumers() / (schedule.blocks * schedule.blocks);
  // Adding up each step is cheap, unless each thread must read the scales of many rows.
  bool readsManyScales =
      schedule.usesWarpgroups() && !schedule.instruction->holdsFewRows() && product.hasScales;
  if (schedule.promotes(product))
    cycles += rows * tileColumns / rate.scalarMacs * (readsManyScales ? 2.4 : 0.4);
  return cycles;
}

double CostModel::stepCycles(double rows) const {
  double shared = sharedCycles(rows), cache = cacheCycles(rows);
  double copy = copyCycles(schedule.lhsCopy, product.lhs, schedule.m) +
                copyCycles(schedule.weightCopy, product.weights, tileColumns);
  double cycles = overlapped({multiplyCycles(rows), shared + copy, cache}, 12) + pauseCycles(rows);
  // Bytes that move cost power, and so time, even when they are hidden.
  cycles += schedule.producers ? 0.045 * cache + 0.08 * shared : 0.15 * cache + 0.12 * shared;
  // A long run of scalar products misses in the instruction cache, and makes ptxas spill.
  constexpr int kLongestRun = 1024;
  if (isScalar &&
      rows * tileColumns * schedule.k > kLongestRun * schedule.consumers() * target.lanes)
    cycles *= 1.1;
  if (!isScalar && wastesLines())
    cycles += 0.2 * cache * 128 / lineBytes;
  // The blocks of a cluster wait for each other wherever their steps differ.
  if (schedule.stack > 1 || (schedule.cluster > 1 && threadsCopy))
    cycles *= schedule.stack > 1 && !product.hasScales ? 1.065 : 1.11;
  return cycles;
}

double CostModel::waitCycles(double rows) const {
  double cycles = kLatency;
  if (schedule.slowestEngine() != CopyEngine::Registers) {
    cycles = (kLatency + cacheCycles(rows)) / (schedule.stages - schedule.turns + 0.1);
    // Producers that look up new rows in each step cannot go any faster than this.
    if (schedule.producers && product.raggedInDepth &&
        (product.lhs.gathered || product.weights.gathered))
      cycles = std::max(cycles, 700.0);
  } else if (schedule.producers) {
    double accesses = static_cast<double>(schedule.m) / product.lhs.vectorBytes +
                      tileColumns / product.weights.vectorBytes;
    cycles += 16 * accesses * lineBytes / target.lanes / schedule.producers;
  }
  if (!schedule.usesWarpgroups())
    return cycles;
  // Without turns, a warpgroup starts a step only once its last has drained.
  return std::max(
      cycles,
      200 + (schedule.turns > 1 ? 0 : multiplyCycles(rows) * kWarpgroup / schedule.consumers()));
}

TileCost CostModel::tileCost(double rows) const {
  double step = stepCycles(rows),
         steps = std::ceil(static_cast<double>(product.depth) / schedule.k);
  double epilogue = 430 + rows * schedule.n *
                              ((product.outputBytes + product.inputBytes) / 28.0 +
                               product.specialFunctions / 8.0);
  double hidden = 0;
  if (schedule.turns > 1) {
    hidden = std::min(epilogue, steps * step) - 0.1 * epilogue;
    // With turns, nothing gives busy producers the time to find their next tile.
    if (threadsCopy && queued)
      hidden -= product.raggedInDepth ? 6000 : 1400;
  }
  epilogue -= hidden;
  return {steps * step + epilogue,
          steps * std::max(step, waitCycles(rows)) + epilogue + (schedule.producers ? 0 : kLatency),
          hidden};
}

Tiles CostModel::cutIntoTiles(double rows, double groups) const {
  // Routing is uneven, so groups are sampled around their mean size.
  constexpr std::array kQuantiles{-1.5, -0.9, -0.5, -0.15, 0.15, 0.5, 0.9, 1.5};
  double mean = rows / groups;
  double spread = groups > 1 && !product.isBatch ? std::sqrt(0.2 * mean * mean + mean - 1) : 0;
  Tiles tiles;
  TileCost total;
  for (double quantile : kQuantiles) {
    double size = std::max(1.0, mean + quantile * spread);
    double rowTiles = std::ceil(size / (schedule.m * schedule.stack));
    double rowSteps = std::ceil(size / schedule.rowStep) / rowTiles / schedule.stack;
    TileCost one = tileCost(std::max(1.0, rowSteps) * schedule.rowStep);
    double count = groups / kQuantiles.size() * rowTiles * columnBlocks;
    tiles.count += count;
    // Row tiles of one group drift apart, and the later ones miss some of the weights in the cache.
    tiles.weightReads += (1 + (queued ? 0.24 : 0.3) * (1 - 1 / rowTiles)) / kQuantiles.size();
    total.busy += count * one.busy;
    total.elapsed += count * one.elapsed;
    total.hidden += count * one.hidden;
  }
  tiles.mean = {total.busy / tiles.count, total.elapsed / tiles.count, total.hidden / tiles.count};
  return tiles;
}

double CostModel::memoryCycles(double rows, double groups, const Tiles &tiles) const {
  double bytes = (groups * tiles.weightReads * columns * product.accumulators + rows) *
                     static_cast<double>(product.depth) * product.elementBytes +
                 rows * columns * (product.outputBytes + product.inputBytes);
  double cycles = bytes / rate.memoryBytes * (wastesLines() ? 1 + 12 / lineBytes : 1);
  if (!schedule.producers)
    return cycles;

  // The memory idles a little while uneven rounds end, and while a lone warpgroup stores.
  bool hasRounds = tiles.count / rate.multiprocessors > schedule.blocks;
  double idle = (!queued && hasRounds && rows > groups ? 0.017 : 0) + (issuers < 8 ? 0.006 : 0);
  // The blocks of a stack ask for the same weights, and one past the last column asks for none.
  if (schedule.stack > 1)
    idle += 0.03;
  else if (schedule.cluster > 1)
    idle += 0.002 + 0.6 * (1 - std::ceil(columns / schedule.n) / columnBlocks);
  if (schedule.drifts(product))
    idle += hasRounds ? 0.006 : 0.03;
  return cycles * (1 + idle);
}

Estimate CostModel::estimate(Load load) const {
  double rows = std::max(1.0, load.rows), groups = std::clamp(load.groups, 1.0, rows);
  Tiles tiles = cutIntoTiles(rows, groups);

  // In rounds, the block that happens to be slowest sets the time.
  double share = tiles.count / rate.multiprocessors;
  double rounds = share <= schedule.blocks ? std::ceil(share)
                  : queued ? share + 0.12
                           : std::ceil(share) * (share > 2 * schedule.blocks ? 1.07 : 1);
  double compute = kThrottling * rounds * tiles.mean.busy,
         memory = memoryCycles(rows, groups, tiles);
  double waiting =
      std::max(1.0, queued ? rounds / schedule.blocks : std::ceil(rounds / schedule.blocks)) *
      tiles.mean.elapsed;
  double cycles = std::max(overlapped({compute, memory}, 6),
                           schedule.producers ? overlapped({waiting, memory}, 6) : waiting);
  if (schedule.producers || copiesBetweenSteps()) {
    // Latency varies, and a short ring cannot ride that out. Blocks that wait at a barrier can
    // cover for each other.
    double spare = std::clamp(
        (schedule.stages - schedule.turns) * (schedule.producers ? 1 : schedule.blocks), 1, 4);
    cycles *= 1 + 0.1 / (spare * spare);
  }
  // Producers ask for all slots at once, so the first of a deep ring comes late.
  if (schedule.producers)
    cycles += 0.005 * std::min<double>(schedule.blocks, std::ceil(share)) *
              target.sharedBytesFor(schedule.blocks);
  // The chip fills and drains once, and starting a kernel takes a few microseconds.
  cycles += 0.07 * tiles.mean.elapsed + 0.55 * std::max(0.0, tiles.mean.hidden) +
            (schedule.cluster > 1 ? 5000 : 0) + (queued ? 750 : 0) +
            90.0 * (schedule.consumers() * schedule.turns + schedule.producers) + 8000;
  return {cycles, memory > compute ? "memory bandwidth" : "the multiprocessors"};
}

Estimate mlir::tile::estimate(const Target &target, const Product &product,
                              const Schedule &schedule) {
  CostModel model(target, product, schedule);
  Estimate mean{1, {}};
  for (Load load : llvm::reverse(product.loads)) {
    Estimate one = model.estimate(load);
    mean = {mean.cycles * one.cycles, one.limit};
  }
  return {std::pow(mean.cycles, 1.0 / static_cast<double>(product.loads.size())), mean.limit};
}
