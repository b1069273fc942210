// Moves the side that fills a ring away from the side that reads it: to other warps, or to earlier
// iterations.

#include "ConsumerLoop.h"

#include "tile/Analysis/Accesses.h"
#include "tile/Analysis/Facts.h"
#include "tile/Support/Branch.h"
#include "tile/Support/Int.h"
#include "tile/Transforms/WorkgroupPasses.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILESPECIALIZEWARPS
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static bool fillsRing(Operation *op) {
  auto copy = dyn_cast<CopyOp>(op);
  return copy ? copy.getTile().getDefiningOp<AcquireOp>() != nullptr : isa<AcquireOp, CommitOp>(op);
}

/// A loop's bounds, or all operands of any other op. Producers carry no values through loops.
static OperandRange controlOperands(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop ? op->getOperands().take_front(loop.getNumControlOperands()) : op->getOperands();
}

namespace {

/// The ops inside `scope` that fill rings, with the index arithmetic and control flow they need.
class ProducerSlice {
public:
  explicit ProducerSlice(Operation *scope) : scope(scope) {
    scope->walk([&](Operation *op) {
      if (fillsRing(op))
        add(op);
    });
  }

  /// Whether the slice needs nothing that only the consumers compute.
  bool standsAlone() const { return independent; }

  void cloneInto(OpBuilder &builder, Block &block, IRMapping &mapping) const {
    for (Operation &op : block)
      if (ops.contains(&op))
        clone(builder, op, mapping);
  }

private:
  void add(Operation *op) {
    if (!scope->isProperAncestor(op) || isa<RingOp>(op) || !ops.insert(op).second)
      return;
    independent &= fillsRing(op) || isa<scf::ForOp, ForTilesOp>(op) ||
                   (op->getNumRegions() == 0 && isMemoryEffectFree(op));
    add(op->getParentOp());
    for (Value operand : controlOperands(op)) {
      auto argument = dyn_cast<BlockArgument>(operand);
      Operation *owner = argument ? argument.getOwner()->getParentOp() : operand.getDefiningOp();
      if (isa<scf::ForOp>(owner) && scope->isAncestor(owner))
        independent &= argument && argument.getArgNumber() == 0;
      add(owner);
    }
  }

  void clone(OpBuilder &builder, Operation &op, IRMapping &mapping) const {
    if (op.getNumRegions() == 0) {
      builder.clone(op, mapping);
      return;
    }
    auto operands = llvm::map_to_vector(controlOperands(&op),
                                        [&](Value v) { return mapping.lookupOrDefault(v); });
    Block &body = op.getRegion(0).front();
    Block *copy = nullptr;
    if (isa<scf::ForOp>(op)) {
      copy =
          scf::ForOp::create(builder, op.getLoc(), operands[0], operands[1], operands[2]).getBody();
    } else {
      copy = &builder.cloneWithoutRegions(op, mapping)->getRegion(0).emplaceBlock();
      for (BlockArgument argument : body.getArguments())
        copy->addArgument(argument.getType(), argument.getLoc());
    }
    for (BlockArgument argument : copy->getArguments())
      mapping.map(body.getArgument(argument.getArgNumber()), argument);
    auto inner = OpBuilder::atBlockBegin(copy);
    cloneInto(inner, body, mapping);
  }

  Operation *scope;
  DenseSet<Operation *> ops;
  bool independent = true;
};

} // namespace

/// Erases the ops that fill rings, and the index arithmetic that only they used.
static void eraseProducerOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        eraseProducerOps(nested);
    if (fillsRing(&op) || isOpTriviallyDead(&op))
      op.erase();
  }
}

/// Turns a copy into a load and the write that is returned, so that the two can move apart.
static WriteOp splitCopy(const Kernel &kernel, CopyOp copy) {
  SharedType buffer = copy.getTile().getType();
  auto type = FragmentType::get(buffer.getShape(), buffer.getElementType())
                  .withLayout(copyAccess(kernel, copy, copy.getTile(), provenWidth(copy)).layout);
  ImplicitLocOpBuilder builder(copy.getLoc(), copy);
  Value loaded =
      LoadOp::create(builder, type, copy.getMemref(), copy.getIndices(), copy.getRowEnd(),
                     copy.getColumnEnd(), copy.getGather(), copy.getDims(), copy.getInBounds());
  auto write = WriteOp::create(builder, loaded, copy.getTile());
  copy.erase();
  return write;
}

/// Starts all of a slot's loads into registers together, and before the slot is free.
static void loadEarly(const Kernel &kernel, AcquireOp acquire) {
  Operation *commit = *acquire->getBlock()->getOps<CommitOp>().begin();
  for (CopyOp copy : llvm::to_vector(acquire->getBlock()->getOps<CopyOp>()))
    if (copy.getEngine() < CopyEngine::Async)
      splitCopy(kernel, copy)->moveBefore(commit);
  acquire->moveBefore(*llvm::min_element(
      acquire->getUsers(), [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); }));
}

/// Hides the search for the next tile behind the last `lead` steps of the producers' `loop`.
static void orderEarly(scf::ForOp loop, int lead) {
  auto builder = ImplicitLocOpBuilder::atBlockTerminator(loop.getLoc(), loop.getBody());
  Int left = Int(builder, loop.getUpperBound()) - Int(builder, loop.getInductionVar());
  enterIf(builder, left <= Int(builder, loop.getStep()) * lead);
  OrderTileOp::create(builder);
}

static LogicalResult splitRoles(LaunchOp launch) {
  ProducerSlice slice(launch);
  if (!slice.standsAlone())
    return launch.emitOpError("expected copies that depend on loop counters and indices alone, "
                              "since its schedule has producers");
  auto builder = ImplicitLocOpBuilder::atBlockEnd(launch.getLoc(), launch.getBody());
  auto roles = RolesOp::create(builder, IntegerAttr());
  Block &consumers = roles.getConsumers().emplaceBlock();
  builder.setInsertionPointToStart(&roles.getProducers().emplaceBlock());
  IRMapping mapping;
  slice.cloneInto(builder, *launch.getBody(), mapping);
  for (Operation &op : llvm::make_early_inc_range(llvm::drop_end(*launch.getBody())))
    if (!isa<RingOp, AllocOp>(op))
      op.moveBefore(&consumers, consumers.end());
  eraseProducerOps(consumers);
  return success();
}

namespace {

/// Rewrites `for i: fill(i); use(i)` so that `use(i)` overlaps `fill(i + lead)`.
class Skew {
public:
  Skew(const Kernel &kernel, scf::ForOp loop, RingOp ring)
      : kernel(kernel), loop(loop), slots(ring.getType().getSlots()), builder(loop.getLoc(), loop),
        slice(loop), throughRegisters(llvm::any_of(
                         loop.getOps<CopyOp>(),
                         [](CopyOp copy) { return copy.getEngine() != CopyEngine::Async; })),
        lead(throughRegisters ? 1 : slots - 1) {}

  void run() {
    if (lead == 0 || !slice.standsAlone())
      return;
    Int first(builder, loop.getLowerBound()), end(builder, loop.getUpperBound()),
        step(builder, loop.getStep());
    Int distance = step * lead;
    // The first iteration that has nothing left to start.
    Int drain = first + (end - distance - first).max(0).ceilDiv(step) * step;

    auto prologue = scf::ForOp::create(builder, first, (first + distance).min(end), step);
    builder.setInsertionPointToStart(prologue.getBody());
    fill(prologue.getInductionVar());

    builder.setInsertionPoint(loop);
    IRMapping mapping;
    auto steady = cast<scf::ForOp>(builder.clone(*loop, mapping));
    steady.setUpperBound(drain);
    loop.setLowerBound(drain);
    loop.getInitArgsMutable().assign(steady.getResults());
    eraseProducerOps(*steady.getBody());

    WaitOp wait = *steady.getOps<WaitOp>().begin();
    wait.setAhead(lead - 1);
    builder.setInsertionPointAfter(wait);
    fill(Int(builder, steady.getInductionVar()) + distance);
    (*steady.getOps<AcquireOp>().begin()).setBehind(slots > 1 && lead == slots - 1);
    if (throughRegisters)
      deferWrites(steady);
    eraseProducerOps(*loop.getBody());
    if (isWorthUnrolling())
      unroll(steady);
  }

private:
  void fill(Value iteration) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), iteration);
    slice.cloneInto(builder, *loop.getBody(), mapping);
  }

  /// Whether the loop is long, and a step is so short that finding its slots is a good part of it.
  bool isWorthUnrolling() {
    constexpr int64_t kShortStep = 1 << 16, kMostSlots = 4;
    int64_t macs = 0;
    for (MmaOp mma : loop.getOps<MmaOp>())
      macs += int64_t{mma.getType().getRows()} * mma.getType().getColumns() *
              mma.getLhs().getType().getColumns();
    return slots > 1 && slots <= kMostSlots && macs / kernel.consumerWarps() <= kShortStep &&
           kernel.instruction().kind == MatrixInstruction::Kind::Warp &&
           knownMaximum(loop.getUpperBound()).value_or(INT32_MAX) / knownDivisor(loop.getStep()) >
               int64_t{4} * slots;
  }

  /// Puts a loop before `steady` that goes once round the ring in each iteration, so that every
  /// slot's address is a constant.
  void unroll(scf::ForOp steady) {
    builder.setInsertionPoint(steady);
    Int first(builder, steady.getLowerBound()), step(builder, steady.getStep());
    Int lap = step * slots,
        end = first + (Int(builder, steady.getUpperBound()) - first) / lap * lap;
    auto body = [&](OpBuilder &, Location, Value counter, ValueRange initial) {
      SmallVector<Value> carried(initial);
      for (int slot = 0; slot < slots; ++slot) {
        IRMapping mapping;
        mapping.map(steady.getInductionVar(), Int(builder, counter) + step * slot);
        mapping.map(steady.getRegionIterArgs(), carried);
        for (Operation &op : steady.getBody()->without_terminator())
          builder.clone(op, mapping);
        carried = llvm::map_to_vector(steady.getYieldedValues(),
                                      [&](Value v) { return mapping.lookupOrDefault(v); });
      }
      scf::YieldOp::create(builder, carried);
    };
    auto laps = scf::ForOp::create(builder, first, end, lap, steady.getInitArgs(), body);
    steady.setLowerBound(end);
    steady.getInitArgsMutable().assign(laps.getResults());
  }

  /// Splits each copy, so that its loads are in flight while the loop computes.
  void deferWrites(scf::ForOp steady) {
    Operation *end = steady.getBody()->getTerminator();
    (*steady.getOps<AcquireOp>().begin())->moveBefore(end);
    for (CopyOp copy : llvm::to_vector(steady.getOps<CopyOp>()))
      if (fillsRing(copy))
        splitCopy(kernel, copy)->moveBefore(end);
    (*steady.getOps<CommitOp>().begin())->moveBefore(end);
  }

  const Kernel &kernel;
  scf::ForOp loop;
  int slots;
  ImplicitLocOpBuilder builder;
  ProducerSlice slice;
  bool throughRegisters;
  int lead;
};

} // namespace

/// The loop that makes one round trip through the ring in each iteration, if it has no other uses.
static scf::ForOp soleLoop(RingOp ring) {
  constexpr int kRoundTrip = 4;
  SmallVector<Operation *> users(ring->getUsers());
  auto loop = users.size() == kRoundTrip ? dyn_cast<scf::ForOp>(users[0]->getParentOp()) : nullptr;
  if (!loop || llvm::any_of(users, [&](Operation *user) { return user->getParentOp() != loop; }))
    return nullptr;
  llvm::sort(users, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  bool inOrder = isa<AcquireOp>(users[0]) && isa<CommitOp>(users[1]) && isa<WaitOp>(users[2]) &&
                 isa<ReleaseOp>(users[3]) && llvm::hasSingleElement(loop.getOps<WaitOp>());
  return inOrder && llvm::all_of(users[0]->getUsers(), llvm::IsaPred<CopyOp>) ? loop : nullptr;
}

static LogicalResult specialize(const Kernel &kernel) {
  LaunchOp launch = kernel.launch;
  SmallVector<RingOp> rings;
  launch.walk([&](RingOp ring) { rings.push_back(ring); });
  if (rings.empty() || kernel.hasRoles())
    return success();
  if (kernel.schedule.getProducers()) {
    for (RingOp ring : rings)
      if (!ring.getSignalled() || !soleLoop(ring))
        return ring.emitOpError(
            "expected a signalled ring that one loop fills by copies and reads");
    scf::ForOp loop = soleLoop(rings.front());
    bool inTurns = kernel.schedule.getTurns() > 1;
    if (inTurns && (rings.size() > 1 || !isa<ForTilesOp>(loop->getParentOp())))
      return launch.emitOpError(
          "expected one ring and one loop in each tile, since its schedule has turns");
    if (failed(splitRoles(launch)))
      return failure();
    auto acquireOf = [](RingOp ring) {
      return cast<AcquireOp>(*llvm::find_if(ring->getUsers(), llvm::IsaPred<AcquireOp>));
    };
    for (RingOp ring : rings)
      loadEarly(kernel, acquireOf(ring));
    if (auto fill = cast<scf::ForOp>(acquireOf(rings.front())->getParentOp());
        kernel.hasQueue() && rings.size() == 1 && isa<ForTilesOp>(fill->getParentOp()))
      orderEarly(fill, rings.front().getType().getSlots());
    if (inTurns)
      takeTurns(loop, rings.front());
    else if (kernel.multipliesInSharedMemory())
      skipZeroing(loop);
    return success();
  }
  for (RingOp ring : rings)
    if (scf::ForOp loop = soleLoop(ring); loop && !ring.getSignalled())
      Skew(kernel, loop, ring).run();
  return success();
}

namespace {

struct SpecializeWarps : tile::impl::TileSpecializeWarpsBase<SpecializeWarps> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), specialize)))
      signalPassFailure();
  }
};

} // namespace
