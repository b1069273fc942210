// Turns a tile's dynamic height into a choice between static ones, outside the loop over K.

#include "tile/Analysis/Kernel.h"
#include "tile/Support/Int.h"
#include "tile/Transforms/WorkgroupPasses.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILETRIMROWS
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static void trim(scf::ForOp loop, Value rows, int fullHeight, int step) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  int heights = fullHeight / step;
  auto choice = scf::IndexSwitchOp::create(
      builder, loop.getResultTypes(), Int(builder, rows).max(1).ceilDiv(step),
      llvm::to_vector(llvm::seq<int64_t>(1, heights)), heights - 1);
  auto addVersion = [&](Region &region, int height) {
    builder.createBlock(&region);
    Value constant = Int::index(builder, height);
    auto version = cast<scf::ForOp>(builder.clone(*loop));
    for (MmaOp mma : version.getOps<MmaOp>())
      if (mma.getRows() == rows)
        mma.getRowsMutable().assign(constant);
    scf::YieldOp::create(builder, version.getResults());
  };
  for (auto [index, region] : llvm::enumerate(choice.getCaseRegions()))
    addVersion(region, static_cast<int>(index + 1) * step);
  addVersion(choice.getDefaultRegion(), fullHeight);
  loop->replaceAllUsesWith(choice);
  loop.erase();
}

static LogicalResult trimRows(const Kernel &kernel) {
  int step = static_cast<int>(kernel.schedule.getRowStep());
  LaunchOp(kernel.launch).walk([&](scf::ForOp loop) {
    for (MmaOp mma : loop.getOps<MmaOp>()) {
      Value rows = mma.getRows();
      int height = mma.getType().getRows();
      if (rows && step && step < height && height % step == 0 && !getConstantIntValue(rows) &&
          loop.isDefinedOutsideOfLoop(rows))
        return trim(loop, rows, height, step);
    }
  });
  return success();
}

namespace {

struct TrimRows : tile::impl::TileTrimRowsBase<TrimRows> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), trimRows)))
      signalPassFailure();
  }
};

} // namespace
