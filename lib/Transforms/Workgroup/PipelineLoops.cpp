// Finds the loops that copy tiles and then read them, and puts a ring between the two.

#include "tile/Analysis/Kernel.h"
#include "tile/Transforms/WorkgroupPasses.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEPIPELINELOOPS
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// Whether the value can be computed for any iteration without running the earlier ones.
static bool dependsOnCounterAlone(Value value, scf::ForOp loop) {
  if (loop.isDefinedOutsideOfLoop(value) || value == loop.getInductionVar())
    return true;
  Operation *op = value.getDefiningOp();
  return op && op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
         llvm::all_of(op->getOperands(), [&](Value v) { return dependsOnCounterAlone(v, loop); });
}

/// The copies of `loop`, if they all come first and may run ahead of everything else in it.
static SmallVector<CopyOp> findCopies(scf::ForOp loop) {
  auto copies = llvm::to_vector(loop.getOps<CopyOp>());
  WalkResult hazards = loop.getBody()->walk([&](Operation *op) {
    bool blocks = isa<StoreOp, CopyOutOp, RingOp, AcquireOp, WaitOp, BarrierOp>(op);
    return blocks ? WalkResult::interrupt() : WalkResult::advance();
  });
  auto canRunAhead = [&](CopyOp copy) {
    auto readsAfterwards = [&](Operation *user) {
      Operation *inLoop = loop.getBody()->findAncestorOpInBlock(*user);
      return user == copy ||
             (isa<MmaOp, ReadOp, KeepOp>(user) && inLoop && copies.back()->isBeforeInBlock(inLoop));
    };
    return copy.getTile().getDefiningOp<AllocOp>() &&
           llvm::all_of(copy.getTile().getUsers(), readsAfterwards) &&
           llvm::all_of(copy->getOperands(), [&](Value operand) {
             return operand == copy.getTile() || dependsOnCounterAlone(operand, loop);
           });
  };
  if (hazards.wasInterrupted() || !llvm::all_of(copies, canRunAhead))
    return {};
  return copies;
}

static void pipeline(const Kernel &kernel, scf::ForOp loop, ArrayRef<CopyOp> copies) {
  bool signalled = kernel.schedule.getProducers() != 0 || llvm::any_of(copies, [](CopyOp copy) {
                     return copy.getEngine() == CopyEngine::Tensor;
                   });
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  // Barriers are set up once, and their phases run on from one tile to the next.
  if (signalled)
    builder.setInsertionPointToStart(LaunchOp(kernel.launch).getBody());
  auto buffers =
      llvm::map_to_vector(copies, [](CopyOp copy) -> Type { return copy.getTile().getType(); });
  auto type =
      RingType::get(loop.getContext(), static_cast<int>(kernel.schedule.getStages()), buffers);
  Value ring = RingOp::create(builder, type, signalled, IntegerAttr());

  builder.setInsertionPoint(copies.front());
  ValueRange empty =
      AcquireOp::create(builder, buffers, ring, !signalled && type.getSlots() > 1).getBuffers();
  builder.setInsertionPointAfter(copies.back());
  CommitOp::create(builder, ring);
  ValueRange full = WaitOp::create(builder, buffers, ring).getBuffers();
  Operation *lastReader = full.front().getDefiningOp();
  for (CopyOp copy : copies)
    for (Operation *user : copy.getTile().getUsers())
      if (Operation *inLoop = loop.getBody()->findAncestorOpInBlock(*user);
          lastReader->isBeforeInBlock(inLoop))
        lastReader = inLoop;
  builder.setInsertionPointAfter(lastReader);
  ReleaseOp::create(builder, ring);

  for (auto [index, copy] : llvm::enumerate(llvm::to_vector(copies))) {
    auto alloc = copy.getTile().getDefiningOp<AllocOp>();
    copy.getTileMutable().set(empty[index]);
    alloc.replaceAllUsesWith(full[index]);
    alloc.erase();
  }
}

static LogicalResult pipelineLoops(const Kernel &kernel) {
  LaunchOp launch = kernel.launch;
  if (failed(requireLayouts(launch, /*buffersToo=*/true)))
    return failure();
  SmallVector<scf::ForOp> loops;
  launch.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  for (scf::ForOp loop : loops)
    if (SmallVector<CopyOp> copies = findCopies(loop); !copies.empty())
      pipeline(kernel, loop, copies);
  return success();
}

namespace {

struct PipelineLoops : tile::impl::TilePipelineLoopsBase<PipelineLoops> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), pipelineLoops)))
      signalPassFailure();
  }
};

} // namespace
