// Gives shuffles their buffers, and every buffer its layout.

#include "tile/Analysis/Accesses.h"
#include "tile/Layout/LayoutSearch.h"
#include "tile/Transforms/WorkgroupPasses.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEPADSHARED
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Replaces each shuffle by a write to a buffer, and a read or a copy out of it.
class ShuffleExpander {
public:
  explicit ShuffleExpander(const Kernel &kernel) : kernel(kernel) {}

  void expand(ShuffleOp op) {
    auto store = op->hasOneUse() ? dyn_cast<StoreOp>(*op->user_begin()) : nullptr;
    ImplicitLocOpBuilder builder(op.getLoc(), store ? store : op);
    if (!store) {
      Value buffer = AllocOp::create(builder, bufferType(op));
      WriteOp::create(builder, op.getSource(), buffer);
      op.replaceAllUsesWith(ReadOp::create(builder, op.getType(), buffer).getResult());
      op.erase();
      return;
    }

    int teams = op.getType().getLayout().getValue().columnTeams(kWarpgroup);
    if (!kernel.multipliesInSharedMemory() ||
        teams != op.getSource().getType().getLayout().getValue().columnTeams(kWarpgroup))
      teams = 1;
    bool background = kernel.schedule.getStore() == CopyEngine::Tensor;
    Value buffer = background ? nextInTurn(bufferType(op), teams)
                              : AllocOp::create(builder, bufferType(op), teams);
    WriteOp::create(builder, op.getSource(), buffer);
    CopyOutOp::create(builder, buffer, store.getMemref(), store.getIndices(), store.getRowEnd(),
                      store.getColumnEnd(), Value(), store.getDims(), store.getInBounds(),
                      background ? CopyEngine::Tensor : CopyEngine::Registers);
    store.erase();
    op.erase();
  }

private:
  static SharedType bufferType(ShuffleOp op) {
    return SharedType::get(op.getType().getShape(), op.getType().getElementType());
  }

  /// The copy engine is still reading one piece when the next is written, so pieces take turns in
  /// buffers that last as long as the kernel.
  Value nextInTurn(SharedType type, int teams) {
    auto &[buffers, turn] = rotations[{type, teams}];
    if (buffers.size() < kernel.schedule.getBuffers()) {
      LaunchOp launch = kernel.launch;
      auto builder = ImplicitLocOpBuilder::atBlockBegin(launch.getLoc(), launch.getBody());
      buffers.push_back(AllocOp::create(builder, type, teams));
    }
    return buffers[turn++ % buffers.size()];
  }

  const Kernel &kernel;
  DenseMap<std::pair<Type, int>, std::pair<SmallVector<Value>, size_t>> rotations;
};

/// What a buffer's uses demand of its layout.
struct Demands {
  int contiguous = kColumn;
  /// Hardware addresses it by itself.
  bool byDescriptor = false;
  /// Lanes fill it side by side.
  bool linear = false;
  /// The tile passes through on its way between layouts.
  bool shuffles = false;
  bool holdsOperand = false;
  int minWidth = 1;
  SmallVector<SharedAccess> accesses;
  bool operator==(const Demands &) const = default;
};

} // namespace

/// A buffer keeps the order of the memref that it is copied from or to. But an operand that the
/// chip cannot read transposed is cheaper to transpose once, on its way in, than in every warp.
static int chooseOrder(const Kernel &kernel, AllocOp alloc) {
  std::optional<int> order, depthDim;
  bool throughRegisters = true;
  for (OpOperand &use : alloc->getUses()) {
    auto copy = dyn_cast<CopyOp>(use.getOwner());
    throughRegisters &= !copy || copy.getEngine() == CopyEngine::Registers;
    if (auto access = dyn_cast<GlobalAccess>(use.getOwner()); access && (!order || copy))
      order = majorDim(access);
    if (auto mma = dyn_cast<MmaOp>(use.getOwner()))
      depthDim = &use == &mma.getLhsMutable() ? kColumn : kRow;
  }
  const SharedMemoryModel &model = kernel.target.shared;
  bool readsEitherOrder = kernel.instruction().kind == MatrixInstruction::Kind::Scalar ||
                          ((model.readsMatrices || model.readsTransposed) &&
                           bytesOf(alloc.getType().getElementType()) == 2);
  return depthDim && throughRegisters && !readsEitherOrder ? *depthDim : order.value_or(kColumn);
}

static Demands gatherDemands(const Kernel &kernel, AllocOp buffer) {
  Demands demands{buffer.getType().getTile().layout.contiguous};
  for (OpOperand &use : buffer->getUses()) {
    Operation *user = use.getOwner();
    llvm::append_range(demands.accesses, threadAccesses(kernel, use));
    demands.shuffles |= isa<WriteOp>(user);
    demands.holdsOperand |= isa<MmaOp>(user);
    demands.byDescriptor |= isa<MmaOp>(user) && kernel.multipliesInSharedMemory();
    if (auto copy = dyn_cast<CopyOutOp>(user))
      demands.byDescriptor |= copy.getEngine() == CopyEngine::Tensor;
    if (auto copy = dyn_cast<CopyOp>(user)) {
      demands.byDescriptor |= copy.getEngine() == CopyEngine::Tensor;
      if (copy.getEngine() == CopyEngine::Async) {
        demands.minWidth = std::max(demands.minWidth, provenWidth(copy));
        demands.linear |= kernel.target.asyncCopiesAreLinear;
      }
    }
  }
  return demands;
}

static SharedLayout chooseLayout(const Kernel &kernel, AllocOp alloc, const Demands &demands,
                                 int spareBytes) {
  SharedTile plain = alloc.getType().getTile();
  if (demands.byDescriptor) {
    int teams = demands.contiguous == kColumn ? static_cast<int>(alloc.getTeams()) : 1;
    return descriptorLayout(demands.contiguous, plain.panel() / teams, plain.elementBytes);
  }
  ShuffleRule rule = demands.shuffles ? kernel.schedule.getShuffle() : ShuffleRule::Cheapest;
  if (rule == ShuffleRule::Plain)
    return plain.layout;
  if (rule == ShuffleRule::ComposableKernel)
    return composableKernelLayout(plain, kernel.target.shared);
  bool scalar = kernel.instruction().kind == MatrixInstruction::Kind::Scalar;
  return cheapestLayout(
      plain, demands.accesses, kernel.target.shared,
      {demands.linear ? 0 : spareBytes, scalar && demands.holdsOperand, demands.minWidth});
}

/// How many copies of the buffer the pipelined kernel holds.
static int copiesOf(const Kernel &kernel, AllocOp alloc) {
  bool refilled = llvm::any_of(alloc->getUsers(), llvm::IsaPred<CopyOp>);
  return static_cast<int>(refilled ? kernel.schedule.getStages()
                                   : std::max(1U, kernel.schedule.getTurns()));
}

/// The shared memory that is left for padding. Short-lived buffers of one type take turns.
static int64_t spareBytes(const Kernel &kernel) {
  LaunchOp launch = kernel.launch;
  int64_t spare = kernel.target.sharedBytesFor(static_cast<int>(kernel.schedule.getBlocks()));
  DenseSet<Type> shortLived;
  launch.walk([&](AllocOp alloc) {
    bool leavesAtOnce =
        alloc->getParentOp() != launch && llvm::any_of(alloc->getUsers(), llvm::IsaPred<CopyOutOp>);
    if (!leavesAtOnce ||
        (kernel.schedule.getProducers() && shortLived.insert(alloc.getType()).second))
      spare -= int64_t{alloc.getType().getTile().bytes()} * copiesOf(kernel, alloc);
  });
  return kernel.schedule.getProducers() ? spare - 1024 : spare;
}

namespace {

struct PadShared : tile::impl::TilePadSharedBase<PadShared> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), [&](const Kernel &kernel) { return pad(kernel); })))
      signalPassFailure();
  }

  LogicalResult pad(const Kernel &kernel) {
    LaunchOp launch = kernel.launch;
    if (failed(requireLayouts(launch, /*buffersToo=*/false)))
      return failure();
    SmallVector<ShuffleOp> shuffles;
    launch.walk([&](ShuffleOp op) { shuffles.push_back(op); });
    ShuffleExpander expander(kernel);
    for (ShuffleOp shuffle : shuffles)
      expander.expand(shuffle);

    int64_t spare = spareBytes(kernel);
    // The pieces of an epilogue are alike, and one search serves them all.
    std::optional<std::tuple<SharedType, Demands, SharedLayout>> last;
    launch.walk([&](AllocOp alloc) {
      SharedType type = alloc.getType();
      if (!type.getLayout())
        alloc.getBuffer().setType(type.withLayout({chooseOrder(kernel, alloc)}));
      Demands demands = gatherDemands(kernel, alloc);
      if (!type.getLayout()) {
        int copies = copiesOf(kernel, alloc);
        if (!last || std::get<SharedType>(*last) != type || std::get<Demands>(*last) != demands)
          last = {type, demands,
                  chooseLayout(kernel, alloc, demands,
                               static_cast<int>(std::max<int64_t>(0, spare) / copies))};
        alloc.getBuffer().setType(type.withLayout(std::get<SharedLayout>(*last)));
        spare -= int64_t{alloc.getType().getTile().bytes() - type.getTile().bytes()} * copies;
      }
      if (remarks) {
        BankCost cost =
            countBankCycles(demands.accesses, alloc.getType().getTile(), kernel.target.shared);
        emitRemark(alloc.getLoc())
            << alloc.getType() << ": " << cost.conflicts << " conflicts in " << cost.cycles
            << " cycles of " << cost.instructions << " instructions";
      }
    });
    return success();
  }
};

} // namespace
