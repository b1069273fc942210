// Shows each distinct layout of a kernel once, where it first appears.

#include "tile/Analysis/Accesses.h"
#include "tile/Layout/Draw.h"
#include "tile/Transforms/WorkgroupPasses.h"

#include "llvm/ADT/StringSet.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEDRAWLAYOUTS
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

class Drawer {
public:
  Drawer(const Kernel &kernel, Point corner) : kernel(kernel), corner(corner) {}

  void drawLayout(Value value) {
    auto fragment = dyn_cast<FragmentType>(value.getType());
    if (fragment && layouts.insert(fragment.getLayout()).second)
      emitRemark(value.getLoc()) << fragment << "\n"
                                 << drawRegisters(fragment.getLayout().getValue(), corner);
    auto buffer = dyn_cast<SharedType>(value.getType());
    if (buffer && buffer.getLayout() && buffers.insert(buffer).second)
      emitRemark(value.getLoc()) << buffer << "\n"
                                 << drawBanks(buffer.getTile(),
                                              kernel.target.shared.reads.back().banks, corner);
  }

  void drawConflicts(OpOperand &use) {
    auto buffer = dyn_cast<SharedType>(use.get().getType());
    if (!buffer || !buffer.getLayout())
      return;
    for (const SharedAccess &access : threadAccesses(kernel, use)) {
      BankRequest worst = worstRequest(access, buffer.getTile(), kernel.target.shared);
      if (worst.cost().conflicts == 0)
        continue;
      if (std::string picture = drawRequest(worst); requests.insert(picture).second)
        emitRemark(use.getOwner()->getLoc())
            << "'" << use.getOwner()->getName() << "' has conflicts in " << buffer << "\n"
            << picture;
    }
  }

private:
  const Kernel &kernel;
  Point corner;
  DenseSet<Attribute> layouts;
  DenseSet<Type> buffers;
  llvm::StringSet<> requests;
};

struct DrawLayouts : tile::impl::TileDrawLayoutsBase<DrawLayouts> {
  using Base::Base;

  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (failed(forEachKernel(getOperation(), [&](const Kernel &kernel) { return draw(kernel); })))
      signalPassFailure();
  }

  LogicalResult draw(const Kernel &kernel) {
    LaunchOp launch = kernel.launch;
    if (failed(requireLayouts(launch, /*buffersToo=*/false)))
      return failure();
    auto limit = [](unsigned cells) {
      return static_cast<int>(std::min<unsigned>(cells, INT_MAX));
    };
    Drawer drawer(kernel, {limit(rows), limit(columns)});
    launch.walk<WalkOrder::PreOrder>([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        drawer.drawConflicts(use);
      for (Value result : op->getResults())
        drawer.drawLayout(result);
    });
    return success();
  }
};

} // namespace
