// Gives each buffer and ring the lowest offset that is free for as long as it lives.

#include "InsertBarriers.h"

#include "tile/Analysis/SharedMemory.h"
#include "tile/Transforms/WorkgroupPasses.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEALLOCATESHARED
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

struct Storage {
  Operation *op = nullptr;
  /// Positions in the kernel, both included.
  int first = 0, last = 0;
  int64_t begin = 0, end = 0;
};

} // namespace

/// Each storage lives from its definition to the end of the last op beside it that holds a use.
static SmallVector<Storage> findLifetimes(LaunchOp launch) {
  DenseMap<Operation *, int> positions;
  SmallVector<Storage> storages;
  launch.walk([&](Operation *op) {
    int position = static_cast<int>(positions.size());
    positions[op] = position;
    if (isa<AllocOp, RingOp>(op))
      storages.push_back({op, position, position});
  });
  for (Storage &storage : storages) {
    SmallVector<Operation *> users(storage.op->getUsers());
    for (Operation *user : storage.op->getUsers())
      if (isa<AcquireOp, WaitOp>(user))
        llvm::append_range(users, user->getUsers());
    for (Operation *user : users)
      storage.last =
          std::max(storage.last, positions[storage.op->getBlock()->findAncestorOpInBlock(*user)]);
    // Roles run side by side, and a signalled ring is set up before the kernel starts.
    auto ring = dyn_cast<RingOp>(storage.op);
    auto roles = storage.op->getParentOfType<RolesOp>();
    if ((ring && ring.getSignalled()) ||
        (roles && roles.getProducers().isAncestor(storage.op->getParentRegion()))) {
      storage.first = 0;
      storage.last = positions[launch];
    }
  }
  return storages;
}

static LogicalResult allocate(const Kernel &kernel) {
  LaunchOp launch = kernel.launch;
  if (failed(requireLayouts(launch, /*buffersToo=*/true)) || failed(verifyStorageUses(launch)))
    return failure();
  SmallVector<Storage> storages = findLifetimes(launch);
  // A signalled ring ends in its barriers, which would misalign whatever came after it.
  llvm::sort(storages, [](const Storage &a, const Storage &b) {
    return std::pair(isa<RingOp>(a.op), a.first) < std::pair(isa<RingOp>(b.op), b.first);
  });

  int64_t total = 0, turnBytes = 0;
  for (auto [index, storage] : llvm::enumerate(storages)) {
    auto clashes = [&](const Storage &other) {
      return storage.first <= other.last && other.first <= storage.last &&
             storage.begin < other.end && other.begin < storage.end;
    };
    ArrayRef<Storage> placed = ArrayRef(storages).take_front(index);
    // Each set of consumers has buffers of its own, and the rings come after them all.
    if (kernel.turns() > 1 && isa<RingOp>(storage.op))
      storage.begin = kernel.turns() * turnBytes;
    storage.end = storage.begin + storageBytes(storage.op);
    for (const Storage *other = nullptr;
         (other = llvm::find_if(placed, clashes)) != placed.end();) {
      storage.begin = static_cast<int64_t>(llvm::alignTo(other->end, storageAlignment(storage.op)));
      storage.end = storage.begin + storageBytes(storage.op);
    }
    total = std::max(total, storage.end);
    if (isa<AllocOp>(storage.op))
      turnBytes = static_cast<int64_t>(llvm::alignTo(total, kSwizzlePatternBytes));
  }
  if (kernel.hasQueue() || kernel.turns() > 1)
    total = static_cast<int64_t>(llvm::alignTo(total, kVectorBytes)) + kMailboxBytes;
  if (total > kernel.target.sharedBytes)
    return launch.emitOpError() << "needs " << total << " bytes of shared memory, and "
                                << kernel.target.sharedBytes << " are available on "
                                << kernel.target.name;

  Builder builder(launch);
  for (const Storage &storage : storages)
    storage.op->setAttr("offset", builder.getI32IntegerAttr(static_cast<int>(storage.begin)));
  launch.setSharedBytes(total);
  if (kernel.turns() > 1)
    (*launch.getOps<RolesOp>().begin()).setTurnBytes(turnBytes);
  insertBarriers(kernel);
  return success();
}

namespace {

struct AllocateShared : tile::impl::TileAllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), allocate)))
      signalPassFailure();
  }
};

} // namespace
