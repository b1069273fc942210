// Gathers the facts that schedules are chosen from, and records the choices in the IR.

#include "ProductSchedule.h"

#include "tile/Analysis/Accesses.h"

#include "tile/Analysis/Facts.h"
#include "tile/Analysis/ProductView.h"
#include "tile/Dialect/Shapes.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Support/Int.h"
#include "tile/Transforms/WorkgroupPasses.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

namespace mlir::tile {
#define GEN_PASS_DEF_TILESELECTSCHEDULE
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;
using Dim = FusedGemmOp::Dim;

/// What a dynamic size is taken to be when nothing tells.
constexpr int64_t kDefaultSize = 4096, kDefaultGroups = 8, kDefaultRaggedDepth = 1024;

/// Relies on fully aligned rows where nobody has said otherwise. The runtime checks the promise.
static void assumeAlignedRows(Value operand) {
  BlockArgument argument = underlyingArgument(operand);
  if (!argument)
    return;
  auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
  auto type = cast<MemRefType>(argument.getType());
  int dim = contiguousDim(type);
  if (dim < 0 || function.getArgAttr(argument.getArgNumber(), TileDialect::kRowAlignmentAttr))
    return;
  int64_t extent = type.isDynamicDim(dim) ? 0 : type.getDimSize(dim);
  int64_t bytes = std::gcd<int64_t>(kVectorBytes, extent * bytesOf(type.getElementType()));
  function.setArgAttr(argument.getArgNumber(), TileDialect::kRowAlignmentAttr,
                      Builder(function).getI64IntegerAttr(bytes));
}

/// Tiles start at multiples of a vector along K, and along `alignedDim` if there is one.
static OperandFacts examine(const MappedOperand &operand, std::optional<unsigned> alignedDim) {
  assumeAlignedRows(operand.memref);
  int bytes = bytesOf(operand.type().getElementType());
  OperandFacts facts{.vectorBytes = bytes,
                     .contiguousInDepth = operand.runsAlong(Dim::kDepth),
                     .gathered = operand.gather != nullptr};
  if (facts.contiguousInDepth || (alignedDim && operand.runsAlong(*alignedDim))) {
    facts.vectorBytes = knownVectorBytes(operand.memref);
    facts.suitsTensorMap = !facts.gathered && suitsTensorMap(operand.memref);
  }
  return facts;
}

static std::optional<int64_t> staticSize(const ProductView &view, unsigned dim) {
  auto [memref, position] = view.extent(dim);
  auto type = cast<MemRefType>(memref.getType());
  return type.isDynamicDim(position) ? std::nullopt : std::optional(type.getDimSize(position));
}

/// The size that the function's caller saw, if it is not static. Another call may have another.
static std::optional<int64_t> observedSize(const ProductView &view, unsigned dim) {
  auto [memref, position] = view.extent(dim);
  return staticSize(view, dim) ? std::nullopt : typicalSize(memref, position);
}

static void prefer(const ProductView &view, unsigned dim, int64_t least, int64_t most) {
  ImplicitLocOpBuilder builder(view.op->getLoc(), view.op);
  auto [memref, position] = view.extent(dim);
  Int actual(builder, builder.createOrFold<memref::DimOp>(memref, position));
  PreferOp::create(builder, (actual >= least) & (actual <= most));
}

/// The size to plan for. The function is tuned for those of the same order of magnitude.
static int64_t tuneForSize(const ProductView &view, unsigned dim, int64_t otherwise) {
  constexpr std::array<int64_t, 5> kLimits{-1, 32, 128, 512, INT32_MAX};
  if (std::optional<int64_t> size = observedSize(view, dim)) {
    const int64_t *most = llvm::lower_bound(kLimits, std::clamp<int64_t>(*size, 0, INT32_MAX));
    prefer(view, dim, *std::prev(most) + 1, *most);
  }
  return typicalSize(view.extent(dim).first, view.extent(dim).second).value_or(otherwise);
}

/// Sorts the row counts into a handful of classes, and states that the function is tuned for the
/// class of its typical call. Returns a small and a large count of that class.
static std::array<double, 2> tuneForRows(const ProductView &view, int64_t groups) {
  if (std::optional<int64_t> rows = staticSize(view, Dim::kRow))
    return {static_cast<double>(*rows), static_cast<double>(*rows)};
  struct RowClass {
    int64_t most, small, large;
  };
  // The first class is that of a token or two.
  int64_t few = std::clamp<int64_t>(groups / 4, 2, 8);
  const std::array<RowClass, 6> classes{{{16, few / 2 + 1, few},
                                         {4 * groups, groups, 3 * groups},
                                         {24 * groups, 6 * groups, 15 * groups},
                                         {96 * groups, 34 * groups, 68 * groups},
                                         {384 * groups, 136 * groups, 272 * groups},
                                         {INT32_MAX, 584 * groups, 1348 * groups}}};
  RowClass chosen = classes.back();
  if (std::optional<int64_t> rows = observedSize(view, Dim::kRow)) {
    const auto *found = std::find_if(classes.begin(), std::prev(classes.end()),
                                     [&](RowClass other) { return *rows <= other.most; });
    int64_t least =
        found == classes.begin() ? 0 : std::max(classes.front().most, std::prev(found)->most) + 1;
    chosen = *found;
    prefer(view, Dim::kRow, least, chosen.most);
  }
  return {static_cast<double>(chosen.small), static_cast<double>(chosen.large)};
}

static SmallVector<Load, 3> describeLoads(const ProductView &view) {
  int64_t groups = std::max<int64_t>(1, tuneForSize(view, Dim::kGroup, kDefaultGroups));
  auto all = static_cast<double>(groups);
  if (view.ragged != ProductView::Ragged::Rows) {
    auto [small, large] = tuneForRows(view, 1);
    return {{large * all, all}, {small * all, all}};
  }
  // The host cannot see the ends, so one kernel must also do well when few groups have the rows.
  double few = std::max(all / 4, std::min(all, 2.0));
  auto [small, large] = tuneForRows(view, groups);
  return {{large, all}, {small, all}, {large, few}};
}

static Product describe(const ProductView &view) {
  Product product{.loads = describeLoads(view),
                  .columns = tuneForSize(view, Dim::kColumn, kDefaultSize),
                  .elementBytes = bytesOf(view.lhs.type().getElementType()),
                  .isBatch = view.ragged != ProductView::Ragged::Rows,
                  .raggedInDepth = view.ragged == ProductView::Ragged::Depth,
                  .hasScales = view.lhsScale.memref != nullptr,
                  .quantizes = view.outputScale.memref != nullptr,
                  .shufflesSums = view.shufflesSums(),
                  .accumulators = static_cast<int>(view.weights.size()),
                  .inputs = static_cast<int>(view.inputs.size()),
                  .inputBytes = view.wholeTileInputBytes()};
  if (product.isBatch)
    product.batchRows = staticSize(view, Dim::kRow);
  // One kernel serves every token count of a weight gradient.
  product.depth =
      product.raggedInDepth ? kDefaultRaggedDepth : tuneForSize(view, Dim::kDepth, kDefaultSize);
  // A group of ragged rows may start anywhere.
  product.lhs =
      examine(view.lhs, product.isBatch ? std::optional<unsigned>(Dim::kRow) : std::nullopt);
  ArrayRef<MappedOperand> copied = view.copiedWeights();
  product.weights = examine(copied.front(), Dim::kColumn);
  for (const MappedOperand &other : copied.drop_front()) {
    OperandFacts facts = examine(other, Dim::kColumn);
    product.weights.vectorBytes = std::min(product.weights.vectorBytes, facts.vectorBytes);
    product.weights.suitsTensorMap &= facts.suitsTensorMap;
    product.weights.contiguousInDepth &= facts.contiguousInDepth;
  }

  product.scalesComeInVectors = product.hasScales && view.lhsScale.runsAlong(Dim::kDepth) &&
                                knownVectorBytes(view.lhsScale.memref) == kVectorBytes;
  product.transposesOutput = view.outputs.front().runsAlong(Dim::kRow);
  product.outputSuitsTensorMap = !product.quantizes && !product.shufflesSums;
  llvm::SmallDenseSet<Type> stagedTypes;
  for (const MappedOperand &output : view.outputs) {
    Type element = output.type().getElementType();
    product.outputBytes += bytesOf(element);
    if (stagedTypes.insert(element).second)
      product.outputTypeBytes += bytesOf(element);
    product.outputSuitsTensorMap &=
        suitsTensorStore(output.memref) &&
        output.runsAlong(product.transposesOutput ? Dim::kRow : Dim::kColumn);
  }
  for (Operation &step : view.op->getRegion(0).front())
    product.specialFunctions +=
        isa<SiluOp>(step) ? 2 : int{isa<math::MathDialect>(step.getDialect())};
  return product;
}

static void record(Operation *op, const Choice &choice) {
  op->setAttr("schedule", choice.schedule.toAttr(op->getContext()));
  op->setAttr("reason", StringAttr::get(op->getContext(), choice.reason));
}

static void list(Operation *op, std::vector<Candidate> candidates) {
  llvm::sort(candidates);
  InFlightDiagnostic remark = emitRemark(op->getLoc(), "estimated cycles of each legal schedule");
  for (const auto &[schedule, cost] : candidates)
    remark << "\n" << std::lround(cost.cycles) << " " << schedule.toAttr(op->getContext());
}

static LogicalResult schedule(const ProductView &view, const Target &target, ScheduleAttr wanted,
                              bool listsCandidates) {
  if (failed(checkOperandType(view.op, target, view.lhs.type().getElementType())))
    return failure();
  Product product = describe(view);
  FailureOr<std::vector<Candidate>> legal = listSchedules(view.op, target, product, wanted);
  if (failed(legal))
    return failure();
  if (listsCandidates)
    list(view.op, *legal);
  auto [fastest, cost] = *llvm::min_element(*legal);
  record(view.op,
         {fastest, llvm::formatv("the fastest of {0} legal candidates for about {1:F0} rows in "
                                 "{2:F0} groups, at an estimated {3:F0} cycles, limited by {4}",
                                 legal->size(), product.loads.front().rows,
                                 product.loads.front().groups, cost.cycles, cost.limit)});
  return success();
}

/// A hand-written program has its tiles, so only its instruction and its warps are left to choose.
static LogicalResult schedule(LaunchOp launch, const Target &target, ScheduleAttr wanted) {
  if (isComplete(wanted))
    return success();
  auto orOne = [](unsigned count) { return std::max(1, static_cast<int>(count)); };
  Schedule schedule{.kPack = orOne(wanted.getKPack()),
                    .stages = orOne(wanted.getStages()),
                    .producers = static_cast<int>(wanted.getProducers()),
                    .cluster = orOne(wanted.getCluster()),
                    .stack = orOne(wanted.getStack()),
                    .blocks = orOne(wanted.getBlocks()),
                    .band = orOne(wanted.getBand()),
                    .rowStep = static_cast<int>(wanted.getRowStep()),
                    .buffers = orOne(wanted.getBuffers()),
                    .shuffle = wanted.getShuffle()};
  if ((schedule.producers || schedule.cluster > 1) && !target.hasTensorCopies)
    return launch.emitError() << target.name << " has neither producers nor clusters";
  launch.walk([&](CopyOp copy) { assumeAlignedRows(copy.getMemref()); });
  if (wanted.getStore() == CopyEngine::Tensor && target.hasTensorCopies)
    schedule.store = CopyEngine::Tensor;

  SmallVector<Point> grids{{2, 2}, {1, 4}, {1, 1}};
  if (wanted.getWarps())
    grids = {{wanted.getWarps()[kRow], wanted.getWarps()[kColumn]}};
  std::string objection;
  for (const MatrixInstruction &instruction : target.instructions)
    for (Point warps : grids) {
      if (wanted.getMma() && wanted.getMma() != instruction.name)
        continue;
      schedule.instruction = &instruction;
      schedule.warps = warps;
      WalkResult fits = launch.walk([&](MmaOp mma) {
        Schedule sized = schedule;
        std::tie(sized.m, sized.n) = std::tuple_cat(mma.getType().getShape());
        sized.k = mma.getLhs().getType().getColumns();
        objection = checkTiling(target, sized, bytesOf(mma.getLhs().getType().getElementType()));
        return objection.empty() ? WalkResult::advance() : WalkResult::interrupt();
      });
      if (!fits.wasInterrupted()) {
        launch.setScheduleAttr(schedule.toAttr(launch.getContext()));
        launch.setReason("the program's own tiles, on the first instruction that fits them");
        return success();
      }
    }
  return launch.emitError() << "no schedule fits " << target.name << ": " << objection;
}

namespace {

struct SelectSchedule : tile::impl::TileSelectScheduleBase<SelectSchedule> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    WalkResult result = function.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
      if (!isa_and_nonnull<TileDialect>(op->getDialect()) ||
          isa<EqualEndsOp, ResultShapeOp, MultiprocessorsOp, PreferOp>(op))
        return WalkResult::advance();
      return failed(visit(op)) ? WalkResult::interrupt() : WalkResult::skip();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }

  LogicalResult visit(Operation *op) {
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
      return op->emitOpError("expected memrefs, found tensors; run --tile-fuse and "
                             "--tile-bufferize first");
    if (!isFusedOp(op) && !isa<LaunchOp>(op))
      return op->emitOpError("expected to be inside a 'tile.launch'");
    const Target *chip = target.empty() ? targetOf(op) : findTarget(target);
    if (!chip)
      return op->emitError() << "expected one of the targets " << listTargets() << ", found '"
                             << target << "'";
    getOperation()->setAttr(TileDialect::kTargetAttr, StringAttr::get(&getContext(), chip->name));
    if (isa<ElementwiseOp, FusedCombineOp, FusedRouteOp>(op)) {
      if (auto combine = dyn_cast<FusedCombineOp>(op))
        assumeAlignedRows(combine.getValues());
      record(op, chooseStreamingSchedule(op, *chip));
      return success();
    }

    Attribute given = op->getAttr("schedule");
    if (!given)
      given = parseAttribute("#tile.schedule<" + (isa<LaunchOp>(op) ? "" : fields.getValue()) + ">",
                             &getContext());
    auto wanted = dyn_cast_or_null<ScheduleAttr>(given);
    if (!wanted && given)
      return op->emitError() << "expected a #tile.schedule, found " << given;
    if (!wanted)
      return op->emitError() << "expected the fields of a #tile.schedule, found '" << fields << "'";
    if (wanted.getMma() && !chip->findInstruction(wanted.getMma().getValue())) {
      auto names = llvm::map_range(chip->instructions, [](auto &known) { return known.name; });
      return op->emitError() << "expected an instruction of " << chip->name << " ("
                             << llvm::join(names, ", ") << "), found " << wanted.getMma();
    }
    if (auto launch = dyn_cast<LaunchOp>(op))
      return schedule(launch, *chip, wanted);
    return schedule(ProductView(op), *chip, wanted, listsCandidates);
  }
};

} // namespace
