// Removes the masks that no tile needs, and confines the others to the last tiles where it can.

#include "tile/Analysis/Facts.h"
#include "tile/Analysis/Kernel.h"
#include "tile/Support/Int.h"
#include "tile/Transforms/WorkgroupPasses.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEPAD
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static bool provablyInBounds(GlobalAccess op, int tileDim) {
  int dim = op.getDims()[tileDim];
  if (op.getEnd(tileDim))
    return false;
  if (dim < 0)
    return true;
  int64_t size = op.getBounding(dim).getType().getDimSize(dim);
  std::optional<int64_t> last = knownMaximum(op.getIndices()[dim]);
  return ShapedType::isStatic(size) && last && *last <= size - op.getTileShape()[tileDim];
}

/// The ops from the first access on, if they are loads, arithmetic on them, and stores.
static SmallVector<Operation *> straightLineBody(LaunchOp launch) {
  SmallVector<Operation *> body;
  for (Operation &op : *launch.getBody()) {
    bool onTiles = isa<LoadOp, StoreOp, MapOp, SplatOp, RowPeakOp>(op);
    if (!onTiles && (!body.empty() || op.getNumRegions() != 0))
      return {};
    if (onTiles)
      body.push_back(&op);
  }
  return body;
}

/// Gives whole tiles a version of `body` with no masks.
static void splitOffLastTiles(ArrayRef<Operation *> body) {
  ImplicitLocOpBuilder builder(body.front()->getLoc(), body.front());
  Int whole = Int::boolean(builder, true);
  for (Operation *op : body) {
    auto access = dyn_cast<GlobalAccess>(op);
    for (int tileDim : {kRow, kColumn}) {
      if (!access || access.getInBounds()[tileDim])
        continue;
      int dim = access.getDims()[tileDim];
      Value end = access.getEnd(tileDim);
      Int reach = dim < 0 ? Int::index(builder, 1)
                          : Int(builder, access.getIndices()[dim]) + access.getTileShape()[tileDim];
      whole = whole &
              (reach <=
               Int(builder,
                   end ? end : builder.createOrFold<memref::DimOp>(access.getBounding(dim), dim)));
    }
  }
  if (whole.known())
    return;

  auto branch = scf::IfOp::create(builder, whole, /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  IRMapping mapping;
  for (Operation *op : body) {
    if (auto access = dyn_cast<GlobalAccess>(builder.clone(*op, mapping)))
      access.setInBounds({true, true});
    op->moveBefore(branch.elseYield());
  }
}

static LogicalResult pad(const Kernel &kernel) {
  LaunchOp launch = kernel.launch;
  launch.walk([](GlobalAccess op) {
    op.setInBounds({op.getInBounds()[kRow] || provablyInBounds(op, kRow),
                    op.getInBounds()[kColumn] || provablyInBounds(op, kColumn)});
  });
  SmallVector<Operation *> body = straightLineBody(launch);
  if (!body.empty() && knownMaximum(launch.getBlocks()) != 1)
    splitOffLastTiles(body);
  return success();
}

namespace {

struct Pad : tile::impl::TilePadBase<Pad> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), pad)))
      signalPassFailure();
  }
};

} // namespace
