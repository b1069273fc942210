// Predicts the time of a grouped product from the traffic through each part of the chip.

#include "ProductSchedule.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

/// Cycles from asking for global memory to having it, under load.
constexpr double kLatency = 1400;
constexpr double kSharedBytesPerCycle = 128;

namespace {
/// The cycles of one tile on each resource of a multiprocessor.
struct TileCost {
  /// Cycles in which the multiprocessor can do nothing else.
  double busy = 0;
  /// Cycles that pass for one block, whether or not another fills the gaps.
  double elapsed = 0;
};
} // namespace

/// Cycles that threads spend to bring `bytes` of an operand to shared memory.
static double copyCycles(const Target &target, CopyEngine engine, const OperandFacts &operand,
                         double bytes) {
  if (engine == CopyEngine::Tensor)
    return 0;
  double instructions = bytes / operand.vectorBytes / target.lanes;
  return std::max(instructions * 2, bytes / kSharedBytesPerCycle) *
         (engine == CopyEngine::Registers ? 2 : 1);
}

static TileCost tileCost(const Target &target, const Product &product, const Schedule &schedule,
                         double rows) {
  const Throughput &rate = target.throughput;
  bool scalar = schedule.instruction->kind == MatrixInstruction::Kind::Scalar;
  double columns = static_cast<double>(schedule.n) * product.accumulators;
  double lineBytes = static_cast<double>(schedule.k) * product.elementBytes;
  double copiedRows = schedule.lhsCopy == CopyEngine::Tensor ? rows : schedule.m;

  double multiply = rows * columns * schedule.k /
                    (scalar ? rate.scalarMacs : rate.matrixMacs * 2 / product.elementBytes);
  // Each warpgroup instruction reads all the rows again. A warp keeps them for its whole width.
  double rowReads = schedule.usesWarpgroups() ? columns / schedule.instruction->n
                                              : schedule.warps[kColumn] * product.accumulators;
  double shared =
      (rows * rowReads + columns * schedule.warps[kRow]) * lineBytes / kSharedBytesPerCycle;
  double copy = copyCycles(target, schedule.lhsCopy, product.lhs, copiedRows * lineBytes) +
                copyCycles(target, schedule.weightCopy, product.weights, columns * lineBytes);
  double cache = (rows / schedule.cluster + columns) * lineBytes / rate.cacheBytes;
  // Large products are limited by power, so bytes that move cost time even when they are hidden.
  double step = std::max({multiply, shared + copy, cache}) + 0.2 * cache + 0.1 * (shared + copy);
  // Too few warps leave the units idle whenever one of them waits.
  int issuers = schedule.consumers() * schedule.turns * schedule.blocks;
  step += (issuers < 8 ? 0.15 * multiply * 4 / issuers : 0) + 24;
  // A warp cannot multiply while it adds up its last step, but another can.
  if (schedule.promotes(product))
    step += rows * columns / rate.scalarMacs * (issuers < 8 ? 1.5 : 0.3);
  // A row shorter than a cache line wastes part of each request.
  if (lineBytes < 128 && (product.lhs.contiguousInDepth || product.weights.contiguousInDepth))
    step += 0.1 * cache * 128 / lineBytes;

  double inFlight = schedule.slowestEngine() == CopyEngine::Registers
                        ? 1.0
                        : schedule.stages - schedule.turns + 0.1;
  double steps = std::ceil(static_cast<double>(product.depth) / schedule.k);
  double epilogue =
      rows * schedule.n *
      (product.stagedBytes / 48.0 + product.specialFunctions / 10.0 + product.inputs / 32.0);
  if (schedule.turns > 1)
    epilogue = std::max(0.0, epilogue - steps * step) + 0.04 * steps * step;
  double start = schedule.producers ? 400 : 400 + kLatency;
  return {steps * step + epilogue, steps * std::max(step, kLatency / inFlight) + epilogue + start};
}

Estimate mlir::tile::estimate(const Target &target, const Product &product,
                              const Schedule &schedule) {
  const Throughput &rate = target.throughput;
  auto rows = static_cast<double>(std::max<int64_t>(1, product.rows));
  auto columns = static_cast<double>(std::max<int64_t>(1, product.columns));
  auto depth = static_cast<double>(product.depth);
  double groups = std::clamp(static_cast<double>(product.groups), 1.0, rows);
  double columnTiles = std::ceil(columns / (schedule.n * schedule.cluster)) * schedule.cluster;

  // Routing is uneven, so groups are sampled around their mean size.
  constexpr std::array kQuantiles{-1.5, -0.9, -0.5, -0.15, 0.15, 0.5, 0.9, 1.5};
  double mean = rows / groups,
         spread = groups > 1 && !product.isBatch ? std::sqrt(0.2 * mean * mean + mean - 1) : 0;
  double tiles = 0, weightReads = 0;
  TileCost total;
  for (double quantile : kQuantiles) {
    double size = std::max(1.0, mean + quantile * spread), rowTiles = std::ceil(size / schedule.m);
    double computed = std::ceil(size / schedule.rowStep) * schedule.rowStep;
    TileCost one = tileCost(target, product, schedule, computed / rowTiles);
    double count = groups / kQuantiles.size() * rowTiles * columnTiles;
    tiles += count;
    // Row tiles of one group drift apart, and the later ones miss some of the weights in the cache.
    weightReads += (1 + 0.3 * (1 - 1 / rowTiles)) / kQuantiles.size();
    total.busy += count * one.busy;
    total.elapsed += count * one.elapsed;
  }

  double rounds = std::ceil(tiles / rate.multiprocessors);
  double compute =
      std::max(rounds * total.busy, std::ceil(rounds / schedule.blocks) * total.elapsed) / tiles;
  double bytes = (groups * weightReads * columns * product.accumulators + rows) * depth *
                     product.elementBytes +
                 rows * columns * product.outputBytes;
  double memory = bytes / rate.memoryBytes;
  // The two overlap, but never perfectly.
  double cycles = std::pow(std::pow(compute, 4) + std::pow(memory, 4), 0.25);
  return {cycles + (schedule.cluster > 1 ? 1000 : 0),
          memory > compute ? "memory bandwidth" : "the multiprocessors"};
}
