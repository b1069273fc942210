#include "ProductSchedule.h"

#include "tile/Analysis/SharedMemory.h"
#include "tile/Dialect/Shapes.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;
using llvm::formatv;

int Schedule::width(const Product &product) const { return sumWidth(n, promotes(product)); }

bool Schedule::drifts(const Product &product) const {
  int weightBytes = stages * n * product.accumulators * k * product.elementBytes;
  return !product.isBatch && !product.weights.contiguousInDepth && product.depth >= 4096 &&
         blocks == 1 && stages > 4 && weightBytes > 64 << 10;
}

int Schedule::stagedBytes(const Product &product) const {
  constexpr int kSumBytes = 4;
  if (product.shufflesSums)
    return kSumBytes * product.accumulators;
  return product.quantizes && warps[kColumn] > 1 ? kSumBytes : product.outputTypeBytes;
}

ScheduleAttr Schedule::toAttr(MLIRContext *context) const {
  Builder builder(context);
  return ScheduleAttr::get(
      context, m ? builder.getDenseI32ArrayAttr({m, n, k}) : nullptr,
      builder.getDenseI32ArrayAttr(warps), builder.getStringAttr(instruction->name), kPack, lhsCopy,
      weightCopy, scaleCopy, store, stages, producers, turns, cluster, cluster > 1 ? stack : 0,
      blocks, deal, band, rowStep, piece, buffers, shuffle);
}

std::string mlir::tile::checkTiling(const Target &target, const Schedule &schedule,
                                    int elementBytes) {
  const MatrixInstruction &instruction = *schedule.instruction;
  if (instruction.elementBytes && instruction.elementBytes != elementBytes)
    return formatv("'{0}' takes {1}-byte elements, found {2}-byte ones", instruction.name,
                   instruction.elementBytes, elementBytes);
  if (schedule.kPack > (instruction.symmetric ? 2 : 1))
    return formatv("'{0}' cannot have k_pack = {1}", instruction.name, schedule.kPack);
  MmaTiling tiling = schedule.tiling();
  if (bool byRows = instruction.flexibleDim() == kRow; !tiling.suitsWarpgroups())
    return formatv(
        "'{0}' needs warps = [{1}] and a multiple of 16 {2} up to 256, found {3}x{4} warps and {5}",
        instruction.name, byRows ? "1, a multiple of 4" : "a multiple of 4, 1",
        byRows ? "rows" : "columns", schedule.warps[kRow], schedule.warps[kColumn],
        byRows ? schedule.m : schedule.n);
  auto [rows, columns] = tiling.granule();
  if (schedule.m % rows != 0 || schedule.n % columns != 0 || schedule.k % tiling.depth() != 0)
    return formatv("expected a tile that is a multiple of {0}x{1}x{2} for '{3}' on {4}x{5} warps, "
                   "found {6}x{7}x{8}",
                   rows, columns, tiling.depth(), instruction.name, schedule.warps[kRow],
                   schedule.warps[kColumn], schedule.m, schedule.n, schedule.k);
  return {};
}

namespace {

class Chooser {
public:
  Chooser(const Target &target, const Product &product, ScheduleAttr wanted)
      : target(target), product(product), wanted(wanted) {}

  FailureOr<std::vector<Candidate>> run(Operation *op) {
    // A later instruction serves only where no earlier one can, unless they differ in shape alone.
    for (const MatrixInstruction &instruction : target.instructions)
      if ((legal.empty() || (legal.front().schedule.usesWarpgroups() &&
                             instruction.kind == MatrixInstruction::Kind::Warpgroup)) &&
          (wanted.getMma() ? wanted.getMma() == instruction.name : suits(instruction)))
        enumerate(instruction);
    if (legal.empty())
      return op->emitError() << "no schedule fits " << target.name << ": " << objection;

    return std::move(legal);
  }

private:
  using Options = SmallVector<int, 12>;

  static Options either(unsigned given, Options defaults) {
    return given ? Options{static_cast<int>(given)} : std::move(defaults);
  }
  static int either(unsigned given, int otherwise) {
    return given ? static_cast<int>(given) : otherwise;
  }
  static CopyEngine either(CopyEngine given, CopyEngine otherwise) {
    return given == CopyEngine::Any ? otherwise : given;
  }

  /// Whether the instruction is worth trying. Scalar arithmetic never stands in for a matrix unit
  /// unless the user asks for it.
  bool suits(const MatrixInstruction &instruction) const {
    auto takesElements = [&](auto &other) { return other.elementBytes == product.elementBytes; };
    return instruction.elementBytes ? takesElements(instruction)
                                    : llvm::none_of(target.instructions, takesElements);
  }

  void enumerate(const MatrixInstruction &instruction) {
    bool warpgroups = instruction.kind == MatrixInstruction::Kind::Warpgroup;
    bool scalar = instruction.kind == MatrixInstruction::Kind::Scalar;
    auto side = [&](int dim, Options defaults) {
      return either(wanted.getTile() ? wanted.getTile()[dim] : 0, std::move(defaults));
    };
    SmallVector<Point> grids{{1, 4}, {2, 2}, {2, 4}, {4, 2}, {1, 2}, {1, 1}};
    if (warpgroups && instruction.flexibleDim() == kRow)
      grids = {{1, 4}, {1, 8}};
    else if (warpgroups)
      grids = {{8, 1}};
    if (wanted.getWarps())
      grids = {{wanted.getWarps()[kRow], wanted.getWarps()[kColumn]}};

    std::vector<Schedule> candidates{{.instruction = &instruction, .shuffle = wanted.getShuffle()}};
    // Gives each candidate each of the options.
    auto vary = [&](auto field, const auto &options) {
      std::vector<Schedule> varied;
      for (Schedule candidate : candidates)
        for (auto option : options) {
          candidate.*field = option;
          varied.push_back(candidate);
        }
      candidates = std::move(varied);
    };
    Options oneOrTwo = warpgroups ? Options{1, 2} : Options{1};
    vary(&Schedule::m, side(0, warpgroups ? Options{16, 32, 64, 96, 128, 160, 192, 256}
                                          : Options{16, 32, 64, 128, 256}));
    vary(&Schedule::n, side(1, {32, 64, 128, 256}));
    vary(&Schedule::k, side(2, scalar ? Options{4, 8, 16, 32} : Options{16, 32, 64, 128}));
    vary(&Schedule::warps, grids);
    vary(&Schedule::blocks, either(wanted.getBlocks(), Options{1, 2, 4}));
    vary(&Schedule::turns, either(wanted.getTurns(), oneOrTwo));
    for (Schedule candidate : candidates)
      for (int cluster : either(wanted.getCluster(), oneOrTwo))
        for (int stack : cluster > 1 ? Options{1, cluster} : Options{1}) {
          candidate.cluster = cluster;
          candidate.stack = stack;
          // Turns and several blocks are two ways to the same end.
          if (stack == either(wanted.getStack(), stack) &&
              (candidate.turns == 1 || candidate.blocks == 1 || wanted.getBlocks()))
            consider(candidate);
        }
  }

  void consider(Schedule schedule) {
    bool packs = schedule.instruction->symmetric &&
                 schedule.instruction->k / 4 * product.elementBytes < kVectorBytes &&
                 schedule.k % (2 * schedule.instruction->k) == 0;
    schedule.kPack = either(wanted.getKPack(), packs ? 2 : 1);
    using Step = std::string (Chooser::*)(Schedule &) const;
    constexpr std::array<Step, 5> kSteps{&Chooser::fitTile, &Chooser::pickEngines,
                                         &Chooser::cutRows, &Chooser::fitSharedMemory,
                                         &Chooser::fitRegisters};
    for (auto [progress, step] : llvm::enumerate(kSteps))
      if (std::string problem = (this->*step)(schedule); !problem.empty()) {
        if (std::cmp_greater(progress, furthest)) {
          furthest = static_cast<int>(progress);
          objection = std::move(problem);
        }
        return;
      }
    SmallVector<Dealing, 2> deals{Dealing::Rounds, Dealing::Queue};
    if (!schedule.producers || wanted.getDeal() != Dealing::Any)
      deals = {schedule.producers ? wanted.getDeal() : Dealing::Any};
    for (Dealing deal : deals) {
      schedule.deal = deal;
      legal.push_back({schedule, estimate(target, product, schedule)});
    }
  }

  // Each step decides some fields, and returns why the candidate is illegal or else nothing.

  std::string fitTile(Schedule &schedule) const {
    if (schedule.promotes(product) && kScaleBlock % schedule.k != 0)
      return formatv("sums of 8-bit floats need a depth that divides {0}, found {1}", kScaleBlock,
                     schedule.k);
    int width = schedule.width(product);
    if (schedule.n % width != 0 ||
        (product.quantizes ? width != kScaleBlock : product.hasScales && kScaleBlock % width != 0))
      return formatv("scales by blocks of {0} columns do not suit a tile of {1}", kScaleBlock,
                     schedule.n);
    if (product.shufflesSums && width % product.accumulators != 0)
      return formatv("expected a tile of an even width, found {0}", schedule.n);
    if (schedule.turns > 1 && schedule.promotes(product))
      return "turns need a loop of products alone";
    Schedule part = schedule;
    part.n = width;
    return checkTiling(target, part, product.elementBytes);
  }

  bool canCopy(const Schedule &schedule, CopyEngine engine, const OperandFacts &operand,
               int side) const {
    if (engine == CopyEngine::Registers)
      return true;
    // No matrix instruction reads bytes transposed, so they are transposed in registers.
    if (product.elementBytes == 1 && !operand.contiguousInDepth)
      return false;
    if (engine == CopyEngine::Tensor)
      return schedule.usesWarpgroups() && operand.suitsTensorMap;
    if (target.asyncCopiesAreLinear && (operand.gathered || product.hasScales))
      return false;
    if (!target.asyncCopyBytes || operand.vectorBytes < target.asyncCopyBytes ||
        (operand.contiguousInDepth ? schedule.k : side) * product.elementBytes % kVectorBytes != 0)
      return false;
    int bytes = side * schedule.k * product.elementBytes;
    return !target.asyncCopiesAreLinear ||
           (llvm::isPowerOf2_32(bytes) && llvm::isPowerOf2_32(schedule.consumers()) &&
            bytes >= schedule.consumers() * target.lanes * kVectorBytes);
  }

  std::string pickEngines(Schedule &schedule) const {
    auto fastest = [&](const OperandFacts &operand, int side) {
      for (CopyEngine engine : {CopyEngine::Tensor, CopyEngine::Async})
        if (canCopy(schedule, engine, operand, side))
          return engine;
      return CopyEngine::Registers;
    };
    schedule.lhsCopy = either(wanted.getLhsCopy(), fastest(product.lhs, schedule.m));
    schedule.weightCopy =
        either(wanted.getWeightCopy(), fastest(product.weights, schedule.width(product)));
    for (auto [engine, operand, side, name] :
         {std::tuple(schedule.lhsCopy, product.lhs, schedule.m, "lhs"),
          std::tuple(schedule.weightCopy, product.weights, schedule.width(product), "weights")})
      if (!canCopy(schedule, engine, operand, side))
        return formatv("the {0} engine cannot copy this tile of the {1}, whose accesses are {2} "
                       "bytes wide",
                       stringifyCopyEngine(engine), name, operand.vectorBytes);

    bool tensorStore = schedule.usesWarpgroups() && product.outputSuitsTensorMap;
    schedule.store =
        either(wanted.getStore(), tensorStore ? CopyEngine::Tensor : CopyEngine::Registers);
    if (schedule.store == CopyEngine::Async ||
        (schedule.store == CopyEngine::Tensor && !tensorStore))
      return formatv("the {0} engine cannot store this output",
                     stringifyCopyEngine(schedule.store));

    if (!schedule.usesWarpgroups()) {
      // One skewed loop has one way to run ahead.
      schedule.lhsCopy = schedule.weightCopy = schedule.slowestEngine();
      if (wanted.getProducers())
        return formatv("'{0}' runs without producers", schedule.instruction->name);
    } else {
      bool needsWarpgroup =
          schedule.slowestEngine() != CopyEngine::Tensor || product.hasScales ||
          (schedule.consumers() * schedule.turns > kWarpgroup && schedule.blocks == 1);
      // Copies through registers are as fast as there are registers to hold them.
      int warpgroups =
          schedule.slowestEngine() == CopyEngine::Registers && schedule.blocks == 1 ? 2 : 1;
      schedule.producers =
          either(wanted.getProducers(), needsWarpgroup ? warpgroups * kWarpgroup : 1);
    }
    if (product.hasScales) {
      // Registers make the producers wait. That pays where a warp's scales share few banks, or the
      // threads' other copies already keep the cache busy.
      constexpr int kDepthOverBanks = 32 * kScaleBlock;
      CopyEngine fastest = std::min(schedule.lhsCopy, CopyEngine::Async);
      bool readsAhead = schedule.producers && product.scalesComeInVectors &&
                        schedule.instruction->holdsFewRows() &&
                        (product.depth % kDepthOverBanks == 0 || product.lhs.gathered);
      schedule.scaleCopy =
          either(wanted.getScaleCopy(), readsAhead ? CopyEngine::Registers : fastest);
      if (schedule.scaleCopy > fastest || (!schedule.producers && schedule.scaleCopy != fastest))
        return formatv("the {0} engine cannot copy these scales",
                       stringifyCopyEngine(schedule.scaleCopy));
    }
    if (wanted.getDeal() == Dealing::Queue && !schedule.producers)
      return "a queue needs producers";
    if (schedule.turns > 2 ||
        (schedule.turns > 1 && (!schedule.usesWarpgroups() || schedule.consumers() != kWarpgroup)))
      return "turns are taken by two sets at most, of one warpgroup each";
    CopyEngine shared = schedule.stack > 1 ? schedule.weightCopy : schedule.lhsCopy;
    if (schedule.cluster > 2 || (schedule.cluster > 1 && shared != CopyEngine::Tensor))
      return "a cluster has two blocks at most, and needs the tensor engine for what they share";
    constexpr int kMaxThreads = 1024;
    if (int threads = (schedule.consumers() * schedule.turns + schedule.producers) * target.lanes;
        threads > kMaxThreads)
      return formatv("a block has at most {0} threads, found {1}", kMaxThreads, threads);
    return {};
  }

  std::string cutRows(Schedule &schedule) const {
    constexpr int kMaxHeights = 8;
    int pieceBytes = (schedule.turns > 1 ? 8 : 24) << 10;
    int granule = std::max(16, schedule.tiling().granule()[kRow]);
    // A transposed piece's rows are its lines in shared memory, and those are 32 bytes or more.
    if (product.transposesOutput && schedule.store == CopyEngine::Tensor)
      granule = std::max(granule, 32 / schedule.stagedBytes(product));
    if (schedule.m % granule != 0)
      granule = schedule.tiling().granule()[kRow];

    int piece = granule, step = schedule.m;
    for (int rows = granule; rows <= schedule.m; rows += granule) {
      if (schedule.m % rows != 0)
        continue;
      if (rows <= 64 &&
          rows * schedule.width(product) * schedule.stagedBytes(product) <= pieceBytes)
        piece = rows;
      if (schedule.usesWarpgroups() && rows * kMaxHeights >= schedule.m)
        step = std::min(step, rows);
    }
    // A static size needs only one height for its last tile.
    if (product.batchRows)
      step =
          static_cast<int>(std::gcd<int64_t>(schedule.m, llvm::alignTo(*product.batchRows, step)));
    schedule.piece = either(wanted.getPiece(), piece);
    schedule.rowStep = either(wanted.getRowStep(), step);
    for (int rows : {schedule.piece, schedule.rowStep})
      if (rows % granule != 0 || schedule.m % rows != 0)
        return formatv("expected 'piece' and 'row_step' to be multiples of {0} that divide {1}, "
                       "found {2}",
                       granule, schedule.m, rows);
    if (product.transposesOutput && schedule.piece * schedule.stagedBytes(product) % 32 != 0)
      schedule.store = CopyEngine::Registers;
    // A wave of tiles reads the fewest bytes when it covers a square.
    int wave = target.throughput.multiprocessors * schedule.blocks / target.chiplets;
    int square =
        static_cast<int>(std::sqrt(wave * schedule.n * product.accumulators / schedule.m)) /
        schedule.stack;
    schedule.band =
        either(wanted.getBand(), static_cast<int>(llvm::bit_floor<unsigned>(square | 1)));
    return {};
  }

  std::string fitSharedMemory(Schedule &schedule) const {
    constexpr int kMaxStages = 12;
    int64_t available = target.sharedBytesFor(schedule.blocks);
    int64_t stage = (schedule.m + int64_t{schedule.n} * product.accumulators) * schedule.k *
                    product.elementBytes;
    int64_t piece = int64_t{schedule.piece} * schedule.turns * schedule.width(product) *
                    schedule.stagedBytes(product);
    int pieces = schedule.store == CopyEngine::Tensor
                     ? schedule.m / schedule.piece * (schedule.n / schedule.width(product))
                     : 1;
    bool scalar = schedule.instruction->kind == MatrixInstruction::Kind::Scalar;
    // Without producers, a slot is padded to the alignment of its operands.
    if (product.hasScales)
      stage += static_cast<int64_t>(llvm::alignTo(4 * schedule.m + 4 * kVectorBytes,
                                                  schedule.producers ? 1 : kSwizzlePatternBytes));
    if (scalar)
      stage += stage / 4; // Room for padding.
    // Producers fill the ring during the epilogue. Without them, the two share their bytes.
    auto needed = [&](int stages, int buffers) {
      return schedule.producers
                 ? stages * stage + buffers * piece + stages * 2 * kSignalBytes + kMailboxBytes
                 : std::max(stages * stage, piece);
    };

    bool prefetches = !schedule.producers && schedule.slowestEngine() == CopyEngine::Registers;
    int fewest = prefetches ? 1 : 2, most = schedule.producers ? kMaxStages : prefetches ? 2 : 4;
    auto stagesWith = [&](int buffers) {
      int stages = most;
      while (stages > fewest && needed(stages, buffers) > available)
        --stages;
      return stages;
    };
    // A stage is worth more than a second buffer to a short ring, which stores can starve, and to
    // an epilogue that hides behind the other turn.
    constexpr int kShortRing = 3;
    int buffers = either(wanted.getBuffers(),
                         schedule.turns > 1 || (!wanted.getStages() && stagesWith(2) <= kShortRing)
                             ? 1
                             : std::min(2, pieces));
    int stages = stagesWith(buffers);
    schedule.stages = either(wanted.getStages(), stages);
    while (!wanted.getStages() && schedule.turns == 1 && schedule.drifts(product))
      --schedule.stages;
    while (!wanted.getBuffers() && buffers < pieces &&
           needed(schedule.stages, buffers + 1) <= available)
      ++buffers;
    schedule.buffers = std::min(buffers, pieces);
    if (int64_t bytes = needed(schedule.stages, schedule.buffers); bytes > available)
      return formatv("it needs {0} bytes of shared memory, and {1} are available", bytes,
                     available);
    if (schedule.stages < schedule.turns)
      return "two turns need at least two stages";
    if (schedule.stages > 4 * kMaxStages)
      return formatv("expected at most {0} stages, found {1}", 4 * kMaxStages, schedule.stages);
    return {};
  }

  /// The registers in which a thread holds its share of an operand, or the addresses of it.
  int copyRegisters(const Schedule &schedule, CopyEngine engine, const OperandFacts &operand,
                    int side) const {
    if (engine == CopyEngine::Tensor)
      return 0;
    int threads = (schedule.producers ? schedule.producers : schedule.consumers()) * target.lanes;
    int accesses = llvm::divideCeilSigned(side * schedule.k * product.elementBytes,
                                          operand.vectorBytes * threads);
    int data = engine == CopyEngine::Async ? 0 : accesses * std::max(1, operand.vectorBytes / 4);
    return data + accesses * (schedule.producers ? int{operand.gathered}
                              : operand.gathered ? 3
                                                 : 1);
  }

  std::string fitRegisters(Schedule &schedule) const {
    // For addresses, loop counters and the tile scheduler. Warpgroup instructions need no
    // addresses.
    constexpr int kScratch = 36;
    int scratch = schedule.usesWarpgroups() ? 32 : kScratch;
    // An operand that is transposed on its way through registers needs many more addresses.
    if (!schedule.producers && schedule.slowestEngine() == CopyEngine::Registers &&
        !(product.lhs.contiguousInDepth && product.weights.contiguousInDepth))
      scratch += product.lhs.gathered || product.weights.gathered ? 64 : 12;
    MmaTiling tiling = schedule.tiling();
    int threads = schedule.consumers() * target.lanes;
    int computing = schedule.m *
                    (schedule.n * product.accumulators +
                     (schedule.promotes(product) ? schedule.width(product) : 0)) /
                    threads;
    if (!schedule.usesWarpgroups())
      computing += (count(tiling.lhs().registers) + count(tiling.rhs().registers)) *
                   std::max(product.elementBytes, schedule.instruction->elementBytes ? 0 : 4) / 4;
    if (product.inputs || product.shufflesSums)
      computing += schedule.piece * schedule.width(product) / threads *
                   (1 + std::max(product.inputBytes / 2, int{product.shufflesSums}));
    int copying = copyRegisters(schedule, schedule.lhsCopy, product.lhs, schedule.m) +
                  copyRegisters(schedule, schedule.weightCopy, product.weights, schedule.n) *
                      product.accumulators;
    RoleRegisters available =
        divideRegisters(target, schedule.consumers() * schedule.turns, schedule.producers,
                        schedule.blocks, schedule.slowestEngine());
    if (schedule.producers && copying + kScratch > available.producer)
      return formatv("its producers need about {0} registers, and {1} are available",
                     copying + kScratch, available.producer);
    int needed = computing + scratch + (schedule.producers ? 0 : copying);
    if (needed > available.consumer && schedule.kPack > 1 && !wanted.getKPack()) {
      schedule.kPack = 1;
      return fitRegisters(schedule);
    }
    if (needed > available.consumer)
      return formatv("it needs about {0} registers for each thread, and {1} are available", needed,
                     available.consumer);
    return {};
  }

  const Target &target;
  const Product &product;
  ScheduleAttr wanted;
  std::vector<Candidate> legal;
  /// Why the candidate that passed the most steps is not legal.
  std::string objection = "a stack needs a cluster of as many blocks";
  int furthest = -1;
};

} // namespace

FailureOr<std::vector<Candidate>> mlir::tile::listSchedules(Operation *op, const Target &target,
                                                            const Product &product,
                                                            ScheduleAttr wanted) {
  return Chooser(target, product, wanted).run(op);
}
