// Writes each fused op as the plain program that one block runs.

#include "KernelWriter.h"

#include "tile/Transforms/WorkgroupPasses.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILETOWORKGROUPS
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

struct ToWorkgroups : tile::impl::TileToWorkgroupsBase<ToWorkgroups> {
  void runOnOperation() override {
    WalkResult result = getOperation().walk([](Operation *op) -> WalkResult {
      if (!isFusedOp(op))
        return success();
      auto schedule = op->getAttrOfType<ScheduleAttr>("schedule");
      if (op->getNumResults() != 0 || !targetOf(op) || !isComplete(schedule) ||
          !schedule.getTile() || !targetOf(op)->findInstruction(schedule.getMma().getValue()) ||
          (isa<FusedGemmOp, FusedBatchGemmOp>(op) && !schedule.getPiece()))
        return op->emitOpError("expected memrefs and a complete schedule; run --tile-bufferize and "
                               "--tile-select-schedule first");
      TypeSwitch<Operation *>(op)
          .Case<ElementwiseOp>(writeElementwise)
          .Case<FusedRouteOp>(writeRoute)
          .Case<FusedCombineOp>(writeCombine)
          .Default([](Operation *product) { writeProduct(ProductView(product)); });
      op->erase();
      return success();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
