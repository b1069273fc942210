// Fragments that must agree form classes. Each class takes the layout of its strongest anchor.

#include "tile/Analysis/Accesses.h"
#include "tile/Transforms/WorkgroupPasses.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEASSIGNLAYOUTS
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static FragmentType fragmentType(Value value) { return dyn_cast<FragmentType>(value.getType()); }

static bool isRepeated(GlobalAccess op) {
  auto along = [&](int dim) { return op.getDims()[dim] < 0 && op.getTileShape()[dim] > 1; };
  return along(kRow) || along(kColumn);
}

/// Whether the op reaches both dimensions of its tile, so that their order matters.
static bool isTwoDimensional(GlobalAccess op) {
  return op.getDims()[kRow] >= 0 && op.getDims()[kColumn] >= 0 && op.getTileShape()[kRow] > 1 &&
         op.getTileShape()[kColumn] > 1;
}

namespace {

class Assigner {
public:
  explicit Assigner(const Kernel &kernel) : kernel(kernel), launch(kernel.launch) {}

  LogicalResult run() {
    launch.walk([&](Operation *op) { connect(op); });
    for (auto &[value, parent] : parents)
      if (RegisterLayoutAttr given = fragmentType(value).getLayout();
          given && failed(anchor(value, given.getValue())))
        return failure();
    // Bands follow the accumulators, and only then does memory get a say.
    if (failed(each(&Assigner::anchorMma)) || failed(each(&Assigner::anchorSlice)) ||
        failed(each(&Assigner::anchorPeak)))
      return failure();
    launch.walk([&](GlobalAccess op) { request(op); });
    if (failed(each(&Assigner::anchorUnzip)))
      return failure();

    for (auto &[value, parent] : parents)
      value.setType(fragmentType(value).withLayout(layoutOf(value)));
    launch.walk([&](StoreOp op) { shuffleBefore(op); });
    launch.walk([&](LoadOp op) { shuffleAfter(op); });
    return success();
  }

private:
  /// What the loads and stores of a class would like.
  struct Request {
    int contiguous = kColumn;
    int width = 0;
    bool fromStore = false;
  };

  template <typename Op>
  LogicalResult each(LogicalResult (Assigner::*step)(Op)) {
    return failure(
        launch.walk([&](Op op) { return WalkResult((this->*step)(op)); }).wasInterrupted());
  }

  Value leader(Value value) {
    Value parent = parents.insert({value, value}).first->second;
    return parent == value ? value : parents.find(value)->second = leader(parent);
  }

  void unite(ValueRange some, ValueRange others) {
    for (auto [a, b] : llvm::zip(some, others))
      if (fragmentType(a)) {
        Value first = leader(a), second = leader(b);
        parents[first] = second;
      }
  }

  void connect(Operation *op) {
    unite(op->getResults(), op->getResults());
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      unite(loop.getInitArgs(), loop.getResults());
      unite(loop.getRegionIterArgs(), loop.getResults());
    } else if (isa<scf::YieldOp>(op)) {
      unite(op->getOperands(), op->getParentOp()->getResults());
    } else if (auto mma = dyn_cast<MmaOp>(op)) {
      unite(mma.getAccumulator(), mma.getResult());
    } else if (auto peak = dyn_cast<RowPeakOp>(op)) {
      unite(peak.getSource(), peak.getResult());
    } else if (auto map = dyn_cast<MapOp>(op)) {
      for (Value input : map.getInputs())
        unite(input, map.getResult());
    }
  }

  LogicalResult anchor(Value value, const RegisterLayout &layout) {
    auto [known, isNew] = layouts.try_emplace(leader(value), layout);
    if (isNew || known->second == layout)
      return success();
    MLIRContext *context = launch.getContext();
    return emitError(value.getLoc())
           << "expected the layout " << RegisterLayoutAttr::get(context, layout) << ", found "
           << RegisterLayoutAttr::get(context, known->second) << "; put a 'tile.shuffle' between";
  }

  LogicalResult anchorMma(MmaOp op) {
    if (failed(kernel.checkFit(op)))
      return failure();
    MmaTiling tiling = kernel.tiling(op);
    // Runs along the output's contiguous dimension reach shared memory as vectors.
    if (tiling.instruction->symmetric && !op.getType().getLayout()) {
      tiling.exchanged = true;
      launch.walk([&](StoreOp store) { tiling.exchanged = majorDim(store) == kColumn; });
    }
    accumulators.insert(leader(op));
    return anchor(op, tiling.accumulator());
  }

  LogicalResult anchorSlice(SliceOp op) {
    std::optional<RegisterLayout> band = layoutOf(op.getSource()).band(op.getType().getRows());
    if (!band)
      return op.emitOpError("expected a band that each thread finds in its own registers");
    accumulators.insert(leader(op));
    return anchor(op, *band);
  }

  LogicalResult anchorUnzip(UnzipOp op) { return anchor(op.getSource(), layoutOf(op).zipped()); }

  LogicalResult anchorPeak(RowPeakOp op) {
    constexpr int kRun = 8;
    return layouts.contains(leader(op)) ? success() : anchor(op, coalesced(op, kColumn, kRun));
  }

  static Value fragmentOf(GlobalAccess op) {
    return isa<LoadOp>(op) ? op->getResult(0) : op->getOperand(0);
  }

  void request(GlobalAccess op) {
    if (!isa<LoadOp, StoreOp>(op) || (isa<StoreOp>(op) && isRepeated(op)))
      return;
    Request &request = requests[leader(fragmentOf(op))];
    Request own{majorDim(op), provenWidth(op), isa<StoreOp>(op)};
    if (own.contiguous == request.contiguous)
      request = {own.contiguous, std::max(own.width, request.width),
                 own.fromStore || request.fromStore};
    else if (!request.fromStore && (own.fromStore || request.width == 0))
      request = own;
  }

  RegisterLayout coalesced(Value value, int contiguous, int width, int teams = 1) {
    Operation *op =
        value.getDefiningOp() ? value.getDefiningOp() : &value.getParentBlock()->front();
    Crew crew = kernel.crew(op);
    crew.teams = teams;
    return coalescedLayout(fragmentType(value).getShape(), contiguous, width, crew);
  }

  /// Settles the class's layout, if nothing has yet.
  RegisterLayout layoutOf(Value value) {
    Value key = leader(value);
    if (!layouts.contains(key)) {
      Request request = requests.lookup(key);
      layouts[key] = coalesced(value, request.contiguous, std::max(1, request.width));
    }
    return layouts[key];
  }

  bool runsAcross(Value value, GlobalAccess op) {
    return isTwoDimensional(op) && requests.lookup(leader(value)).contiguous != majorDim(op);
  }

  void shuffleBefore(StoreOp op) {
    Value value = op.getTile();
    if (isRepeated(op) || (!accumulators.contains(leader(value)) && !runsAcross(value, op)))
      return;
    FragmentType type = fragmentType(value);
    // Warpgroups that keep their own columns need not wait for each other.
    int teams = kernel.multipliesInSharedMemory() ? layoutOf(value).columnTeams(kWarpgroup) : 1;
    RegisterLayout wide =
        coalesced(value, majorDim(op), kVectorBytes / bytesOf(type.getElementType()), teams);
    OpBuilder builder(op);
    op.getTileMutable().set(ShuffleOp::create(builder, op.getLoc(), type.withLayout(wide), value));
  }

  void shuffleAfter(LoadOp op) {
    if (accumulators.contains(leader(op)) || !runsAcross(op, op))
      return;
    OpBuilder builder(op->getNextNode());
    auto shuffle = ShuffleOp::create(builder, op.getLoc(), op.getType(), op);
    op.getTile().replaceAllUsesExcept(shuffle, shuffle);
    op.getTile().setType(op.getType().withLayout(coalesced(op, majorDim(op), provenWidth(op))));
  }

  const Kernel &kernel;
  LaunchOp launch;
  llvm::MapVector<Value, Value> parents;
  DenseMap<Value, RegisterLayout> layouts;
  DenseMap<Value, Request> requests;
  /// The classes whose layout suits a matrix instruction rather than memory.
  DenseSet<Value> accumulators;
};

} // namespace

static LogicalResult assign(const Kernel &kernel) { return Assigner(kernel).run(); }

namespace {

struct AssignLayouts : tile::impl::TileAssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), assign)))
      signalPassFailure();
  }
};

} // namespace
