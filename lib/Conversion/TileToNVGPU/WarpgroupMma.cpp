// Products by wgmma, whose M is 64 and whose N is flexible. Either of the tile's operands may be
// its first.

#include "Emitters.h"
#include "Wgmma.h"

#include "tile/Analysis/Facts.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::tile;

/// Whether `second` can be issued while `first` is still running.
static bool overlaps(Operation *first, Operation *second) {
  auto next = dyn_cast_or_null<MmaOp>(second);
  return isa_and_nonnull<MmaOp>(first) && next && next.getAccumulator().getDefiningOp() != first;
}

/// The result of the latest product like `op` in its block, if nothing needs it any more.
static Value spentProduct(MmaOp op) {
  for (Operation *earlier = op->getPrevNode(); earlier; earlier = earlier->getPrevNode())
    if (auto product = dyn_cast<MmaOp>(earlier)) {
      bool isSpent = llvm::all_of(product->getUsers(), [&](Operation *user) {
        return user->getBlock() == op->getBlock() && user->isBeforeInBlock(op);
      });
      return isSpent && product.getType() == op.getType() ? product.getResult() : Value();
    }
  return nullptr;
}

/// How often the instruction is repeated along each side, for the rows that the op needs.
static Point neededRepeats(MmaOp op, const MmaTiling &tiling) {
  Point needed = tiling.repeats();
  if (std::optional<int64_t> rows = op.getRows() ? getConstantIntValue(op.getRows()) : std::nullopt)
    needed[kRow] = static_cast<int>(std::clamp<int64_t>(
        llvm::divideCeilSigned(*rows, tiling.granule()[kRow]), 1, needed[kRow]));
  return needed;
}

/// The numbers of the tile's registers, in the order in which the instructions take them.
static SmallVector<int> takenRegisters(const MmaTiling &tiling, Point needed) {
  int flexible = tiling.instruction->flexibleDim(), fixed = 1 - flexible;
  int perRepeat = count(tiling.instruction->accumulator.registers);
  SmallVector<int> numbers;
  for (Point repeat{}; repeat[fixed] < needed[fixed]; ++repeat[fixed])
    for (repeat[flexible] = 0; repeat[flexible] < needed[flexible]; ++repeat[flexible])
      for (int index = 0; index < perRepeat; ++index)
        numbers.push_back((repeat[kColumn] * tiling.repeats()[kRow] + repeat[kRow]) * perRepeat +
                          index);
  return numbers;
}

Wgmmas HopperEmitter::describe(MmaOp op, Point needed) {
  MmaTiling tiling = kernel.tiling(op);
  const MatrixInstruction &instruction = *tiling.instruction;
  int flexible = instruction.flexibleDim(), fixed = 1 - flexible;
  // Warpgroups lie side by side along the fixed dimension. They interleave if that is the rows.
  Position start{i32(0), i32(0)};
  start[fixed] =
      Int(builder, warp) / kWarpgroup *
      (fixed == kRow ? instruction.m : int64_t{tiling.repeats()[kColumn]} * instruction.n);
  auto along = [&](int side) {
    auto buffer = side == kRow ? op.getLhs() : op.getRhs();
    SharedTile tile = buffer.getType().getTile();
    Position first = start;
    first[1 - side] = i32(0);
    return Descriptor(builder, tile, 1 - side, sharedAddress(i32(0)),
                      Int(builder, buffers.lookup(Value(buffer))) +
                          tile.orderedOffset(first[kRow], first[kColumn]));
  };
  return {op.getLhs().getType().getElementType(), along(fixed), along(flexible), needed[fixed],
          fixed == kRow ? tiling.granule()[kRow] : instruction.n};
}

void HopperEmitter::emitWarpgroupMma(MmaOp op) {
  MmaTiling tiling = kernel.tiling(op);
  Point needed = neededRepeats(op, tiling);
  Wgmmas wgmmas = describe(op, needed);
  bool startsAtZero = isZero(op.getAccumulator());
  Int adds = op.getAfresh() && !startsAtZero ? !scalar(op.getAfresh())
                                             : Int::boolean(builder, !startsAtZero);

  // Whatever is computed from the rows that nobody needs then folds away.
  Registers sums(fragments[op.getAccumulator()].size(),
                 LLVM::PoisonOp::create(builder, builder.getF32Type()));
  // ptxas keeps the registers of an ignored input alive, so a sum from zero takes over spent ones.
  Value source = op.getAccumulator();
  if (startsAtZero)
    source = spentProduct(op);
  SmallVector<int> numbers = takenRegisters(tiling, needed);
  Registers taken = llvm::map_to_vector(
      numbers, [&](int number) { return source ? fragments[source][number] : sums[number]; });

  int depth = tiling.instruction->k, slices = op.getLhs().getType().getColumns() / depth;
  // A lagging wait counts slices, so there must always be as many.
  bool skips = op.getDepth() && !op.getLagging();
  // LLVM and ptxas take their time over each register of each instruction. One with many registers
  // also runs long enough to hide a loop around it.
  constexpr int kFewestInLoop = 64;
  bool loops = wgmmas.first.isEven() && wgmmas.second.isEven() && !startsAtZero &&
               (skips || std::ssize(taken) >= kFewestInLoop);
  if (loops) {
    wgmmas.issueInLoop(builder,
                       skips ? scalar(op.getDepth()).toI32().ceilDiv(depth).max(1).min(slices)
                             : i32(slices),
                       adds, taken);
  } else {
    if (!overlaps(op->getPrevNode(), op))
      NVVM::WgmmaFenceAlignedOp::create(builder);
    for (int slice = 0; slice < slices; ++slice)
      wgmmas.issue(builder, i32(slice), adds, taken);
  }
  if (!overlaps(op, op->getNextNode())) {
    if (!loops)
      NVVM::WgmmaGroupSyncAlignedOp::create(builder);
    peekAtNextSlot(op);
    readMeanwhile(op);
    int groups = loops ? slices : 1;
    NVVM::WgmmaWaitGroupSyncOp::create(builder, op.getLagging() ? groups : 0);
  }

  for (auto [number, sum] : llvm::zip_equal(numbers, taken))
    sums[number] = sum;
  fragments[op] = std::move(sums);
}

/// Where a thread has few rows, there are registers to read their scales while the product runs.
void HopperEmitter::readMeanwhile(MmaOp op) {
  Operation *next = op->getNextNode();
  if (!kernel.instruction().holdsFewRows() || !isa_and_nonnull<ReadOp>(next))
    return;
  // Otherwise ptxas moves the reads up, and waits for them between two instructions.
  NVVM::SyncWarpOp::create(builder, everyLane());
  for (; isa_and_nonnull<ReadOp>(next); next = next->getNextNode())
    AmpereEmitter::emit(next);
}

void HopperEmitter::pinComputed(Value sums, MmaOp source) {
  // The rows that the instructions skipped are poison, and take no registers.
  Registers product = fragments[source];
  SmallVector<Value *> computed;
  for (auto [sum, term] : llvm::zip_equal(fragments[sums], product))
    if (!term.getDefiningOp<LLVM::PoisonOp>())
      computed.push_back(&sum);
  pin(computed);
}

/// All versions of a loop share one wait, which ptxas checks much faster than several.
void HopperEmitter::finishLaggingProducts(Operation *op) {
  bool isVersion =
      isa<scf::IndexSwitchOp>(op->getParentOp()) && isa<scf::YieldOp>(op->getNextNode());
  auto lags = [](scf::ForOp loop) {
    return loop && llvm::any_of(loop.getOps<MmaOp>(), [](MmaOp op) { return op.getLagging(); });
  };
  auto endsLagging = [&](Region &region) {
    return lags(dyn_cast_or_null<scf::ForOp>(region.front().getTerminator()->getPrevNode()));
  };
  if (isa<scf::IndexSwitchOp>(op) ? llvm::none_of(op->getRegions(), endsLagging)
                                  : isVersion || !lags(dyn_cast<scf::ForOp>(op)))
    return;
  NVVM::WgmmaWaitGroupSyncOp::create(builder, 0);
  // Otherwise arithmetic on the sums moves up past the wait for them.
  pinSums(op);
}

void HopperEmitter::pinSums(Operation *op) {
  SmallVector<Value *> values;
  for (Value result : op->getResults())
    if (auto type = dyn_cast<FragmentType>(result.getType()); type && type.getElementType().isF32())
      llvm::append_range(values, llvm::make_pointer_range(fragments[result]));
  if (!values.empty())
    pin(values);
}

/// Otherwise a product's sum is added up only after the next product, and both need registers.
void HopperEmitter::finishBeforeNextProduct(MapOp op) {
  auto isLater = [&](MmaOp other) { return op->isBeforeInBlock(other); };
  if (!op.getType().getElementType().isF32() ||
      llvm::none_of(op->getBlock()->getOps<MmaOp>(), isLater))
    return;
  for (Value input : op.getInputs())
    if (auto product = input.getDefiningOp<MmaOp>())
      return pinComputed(op, product);
}

/// Otherwise the sums are rounded on each path through the loop, and their halves travel apart.
void HopperEmitter::beginEpilogue(Operation *products) {
  AmpereEmitter::beginEpilogue(products);
  if (kernel.multipliesInSharedMemory())
    pinSums(products);
}
