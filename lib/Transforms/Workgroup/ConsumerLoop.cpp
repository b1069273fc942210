#include "ConsumerLoop.h"

#include "tile/Analysis/Facts.h"
#include "tile/Support/Branch.h"
#include "tile/Support/Int.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tile;

/// Puts `loop` in a branch where it is known to run. There is then no path around it, on which
/// ptxas would see its sums move.
static scf::IfOp guard(scf::ForOp loop) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  Int runs = Int(builder, loop.getUpperBound()) > Int(builder, loop.getLowerBound());
  auto branch = scf::IfOp::create(builder, loop.getResultTypes(), runs, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  loop->replaceAllUsesWith(branch);
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, loop.getInitArgs());
  builder.setInsertionPointToStart(branch.thenBlock());
  loop->moveBefore(scf::YieldOp::create(builder, loop.getResults()));
  return branch;
}

static void peelFirstStep(scf::ForOp loop) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), loop.getLowerBound());
  mapping.map(loop.getRegionIterArgs(), loop.getInitArgs());
  for (Operation &op : loop.getBody()->without_terminator())
    builder.clone(op, mapping);
  loop.getInitArgsMutable().assign(llvm::map_to_vector(
      loop.getYieldedValues(), [&](Value v) { return mapping.lookupOrDefault(v); }));
  loop.setLowerBound(Int(builder, loop.getLowerBound()) + Int(builder, loop.getStep()));
}

void mlir::tile::skipZeroing(scf::ForOp loop) {
  auto products = llvm::to_vector(loop.getOps<MmaOp>());
  auto isOnlyMultiplied = [&](Value sum) {
    return sum.hasOneUse() && llvm::is_contained(products, *sum.user_begin());
  };
  bool peels = !llvm::all_of(loop.getRegionIterArgs(), isOnlyMultiplied);
  // Outside the loop, a product would have no version for each height.
  auto isInTheWay = [&](MmaOp op) { return op.getAfresh() || (peels && op.getRows()); };
  // To ptxas, an ignored sum is still alive, and leaves an epilogue no registers for its inputs.
  auto readsTile = [](LoadOp load) {
    return WalkResult(failure(!llvm::is_contained(load.getDims(), -1)));
  };
  if (products.empty() || !llvm::all_of(loop.getInitArgs(), isZero) ||
      llvm::any_of(products, isInTheWay) || loop->getParentOp()->walk(readsTile).wasInterrupted())
    return;

  scf::YieldOp otherwise = guard(loop).elseYield();
  ImplicitLocOpBuilder builder(loop.getLoc(), otherwise);
  for (OpOperand &zero : otherwise->getOpOperands())
    zero.set(builder.clone(*zero.get().getDefiningOp())->getResult(0));
  if (peels)
    return peelFirstStep(loop);
  builder.setInsertionPointToStart(loop.getBody());
  Int isFirst = Int(builder, loop.getInductionVar()).equals(Int(builder, loop.getLowerBound()));
  builder.setInsertionPoint(loop);
  for (auto [initial, sum] : llvm::zip_equal(loop.getInitArgsMutable(), loop.getRegionIterArgs())) {
    initial.set(ub::PoisonOp::create(builder, sum.getType()));
    cast<MmaOp>(*sum.user_begin()).getAfreshMutable().assign(isFirst);
  }
}

void mlir::tile::takeTurns(scf::ForOp loop, RingOp ring) {
  scf::IfOp branch = guard(loop);
  ImplicitLocOpBuilder builder(loop.getLoc(), branch);
  Int first(builder, loop.getLowerBound()), end(builder, loop.getUpperBound());
  Int step(builder, loop.getStep()), counter(builder, loop.getInductionVar());
  TakeTurnOp::create(builder, ring);
  builder.setInsertionPointToStart(branch.elseBlock());
  PassTurnOp::create(builder, ring);
  builder.setInsertionPointAfter(*loop.getOps<WaitOp>().begin());
  enterIf(builder, counter + step >= end);
  PassTurnOp::create(builder, ring);

  // With nobody to fill the gap, a set must start its next products before the last have finished.
  auto isOnlyCarried = [](Operation *op) {
    return isa<MmaOp, KeepOp>(op) && llvm::all_of(op->getUsers(), llvm::IsaPred<scf::YieldOp>);
  };
  if (!llvm::all_of((*loop.getOps<WaitOp>().begin())->getUsers(), isOnlyCarried))
    return;
  for (MmaOp mma : loop.getOps<MmaOp>())
    mma.setLagging(true);
  ReleaseOp release = *loop.getOps<ReleaseOp>().begin();
  builder.setInsertionPoint(release);
  enterIf(builder, counter > first);
  ReleaseOp::create(builder, ring);
  release.erase();
  builder.setInsertionPointAfter(loop);
  ReleaseOp::create(builder, ring);
}
