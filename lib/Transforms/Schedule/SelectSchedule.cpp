// Gathers the facts that schedules are chosen from, and records the choices in the IR.

#include "ProductSchedule.h"

#include "tile/Analysis/Accesses.h"
#include "tile/Analysis/ElementwiseTiling.h"
#include "tile/Analysis/Facts.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Support/Int.h"
#include "tile/Transforms/WorkgroupPasses.h"

#include "mlir/AsmParser/AsmParser.h"

#include <numeric>

namespace mlir::tile {
#define GEN_PASS_DEF_TILESELECTSCHEDULE
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// What a dynamic size is taken to be when nothing tells.
constexpr int64_t kDefaultSize = 4096, kDefaultGroups = 8;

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

/// Tiles start at multiples of a vector along `depthDim` and `alignedDim`.
static OperandFacts examine(Value operand, int depthDim, int alignedDim) {
  auto type = cast<MemRefType>(operand.getType());
  int dim = contiguousDim(type), bytes = bytesOf(type.getElementType());
  if (dim < 0 || (dim != depthDim && dim != alignedDim))
    return {bytes};
  int64_t width =
      std::gcd<int64_t>(knownAlignment(operand), knownSizeDivisor(operand, dim) * bytes);
  return {static_cast<int>(width), suitsTensorMap(operand), dim == depthDim};
}

/// Sorts the row counts into a handful of classes, states that the function is tuned for the
/// class of its typical call, and returns the count that stands for that class.
static int64_t tuneForRows(FusedGemmOp op, int64_t groups) {
  struct RowClass {
    int64_t most, typical;
  };
  const std::array<RowClass, 5> classes{{{16, std::clamp<int64_t>(groups / 4, 2, 8)},
                                         {12 * groups, 6 * groups},
                                         {48 * groups, 32 * groups},
                                         {192 * groups, 112 * groups},
                                         {INT32_MAX, 1024 * groups}}};
  std::optional<int64_t> rows = typicalSize(op.getLhs(), 0);
  if (!op.getLhs().getType().isDynamicDim(0) || !rows)
    return rows.value_or(classes.back().typical);

  int64_t fewest = 0;
  for (RowClass rowClass : classes) {
    if (*rows <= rowClass.most) {
      ImplicitLocOpBuilder builder(op.getLoc(), op);
      Int actual(builder, builder.createOrFold<memref::DimOp>(op.getLhs(), 0));
      PreferOp::create(builder, (actual >= fewest) & (actual <= rowClass.most));
      return rowClass.typical;
    }
    fewest = std::max(fewest, rowClass.most + 1);
  }
  return *rows;
}

static LogicalResult schedule(FusedGemmOp op, const Target &target, ScheduleAttr wanted) {
  Type element = op.getLhs().getType().getElementType();
  if (bytesOf(element) == 1)
    return op.emitError() << "expected f16, bf16 or f32 operands for " << target.name << ", found "
                          << element;
  assumeAlignedRows(op.getLhs());
  llvm::for_each(op.getWeights(), assumeAlignedRows);

  int depthDim = op.getTransposeB() ? 2 : 1, columnDim = 3 - depthDim;
  Value first = op.getWeights().front();
  int64_t groups = std::max<int64_t>(1, typicalSize(first, 0).value_or(kDefaultGroups));
  auto output = cast<MemRefType>(op.getInit().getType());
  Product product{
      .groups = groups,
      .rows = tuneForRows(op, groups),
      .columns = typicalSize(first, columnDim).value_or(kDefaultSize),
      .depth =
          typicalSize(op.getLhs(), 1).value_or(typicalSize(first, depthDim).value_or(kDefaultSize)),
      .elementBytes = bytesOf(element),
      .outputBytes = bytesOf(output.getElementType()),
      .accumulators = static_cast<int>(op.getWeights().size()),
      .inputs = static_cast<int>(op.getInputs().size()),
      // A group may start at any row.
      .lhs = examine(op.getLhs(), 1, -1),
      .weights = examine(first, depthDim, columnDim),
      .outputSuitsTensorMap = suitsTensorStore(op.getInit()),
      .transposesOutput = (contiguousDim(output) == 0) != op.getTranspose()};
  for (Value other : op.getWeights().drop_front()) {
    OperandFacts facts = examine(other, depthDim, columnDim);
    product.weights.vectorBytes = std::min(product.weights.vectorBytes, facts.vectorBytes);
    product.weights.suitsTensorMap &= facts.suitsTensorMap;
  }

  FailureOr<Choice> choice = chooseSchedule(op, target, product, wanted);
  if (failed(choice))
    return failure();
  op.setScheduleAttr(choice->schedule.toAttr(op.getContext()));
  op->setAttr("reason", StringAttr::get(op.getContext(), choice->reason));
  return success();
}

/// One tile to a block, and a power of two: two vectors for each thread, or less if that covers
/// the work.
static void schedule(ElementwiseOp op, const Target &target) {
  constexpr int kWarps = 4, kTransposedSide = 64, kShortestRun = 64;
  ElementwiseTiling tiling(op);
  auto output = cast<MemRefType>(op.getInit().getType());
  auto sizeOf = [&](int dim) -> int64_t {
    if (tiling.flat)
      return dim == kRow ? 1 : output.hasStaticShape() ? output.getNumElements() : INT32_MAX;
    if (tiling.dims[dim] < 0)
      return 1;
    return output.isDynamicDim(tiling.dims[dim]) ? INT32_MAX : output.getDimSize(tiling.dims[dim]);
  };
  auto fit = [](int64_t size, int most) {
    return static_cast<int>(
        std::min<uint64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(size, 1)), most));
  };

  int widest = 2;
  for (Type type : op->getOperandTypes())
    widest = std::max(widest, bytesOf(getElementTypeOrSelf(type)));
  int perWarp = target.lanes * kVectorBytes / widest * (op.getInputs().size() > 1 ? 1 : 2);
  int most = kWarps * perWarp, columns = fit(sizeOf(kColumn), most);
  if (tiling.transposes) {
    columns = std::min(columns, kTransposedSide);
    most = std::max(most, kTransposedSide * kTransposedSide / widest);
  } else if (sizeOf(kRow) > 1) {
    // Narrower and taller tiles waste less past the end of each row.
    while (columns > kShortestRun && sizeOf(kColumn) % columns != 0 &&
           (columns > 256 || sizeOf(kColumn) % kShortestRun == 0))
      columns /= 2;
  }
  int rows = fit(sizeOf(kRow), most / columns);
  Schedule schedule{.instruction = &target.instructions.back(),
                    .m = rows,
                    .n = columns,
                    .k = 1,
                    .warps = {1, std::clamp(rows * columns / perWarp, 1, kWarps)}};
  op->setAttr("schedule", schedule.toAttr(op.getContext()));
  op->setAttr("reason", StringAttr::get(op.getContext(), "one tile for each block"));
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
    if (!isa<FusedGemmOp, ElementwiseOp, LaunchOp>(op))
      return op->emitOpError("expected to be inside a 'tile.launch'");
    const Target *chip = target.empty() ? targetOf(op) : findTarget(target);
    if (!chip)
      return op->emitError() << "expected one of the targets " << listTargets() << ", found '"
                             << target << "'";
    getOperation()->setAttr(TileDialect::kTargetAttr, StringAttr::get(&getContext(), chip->name));
    if (auto elementwise = dyn_cast<ElementwiseOp>(op)) {
      schedule(elementwise, *chip);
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
    return schedule(cast<FusedGemmOp>(op), *chip, wanted);
  }
};

} // namespace
