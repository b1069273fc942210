// Walks a kernel in order, carrying the accesses that some warp may not have finished yet.

#include "InsertBarriers.h"

#include "tile/Analysis/SharedMemory.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <set>

using namespace mlir;
using namespace mlir::tile;

namespace {

struct Access {
  int64_t begin = 0, end = 0;
  /// Two buffers of one type and offset are the same to the teams that share them.
  const void *type = nullptr;
  unsigned teams = 1;
  bool writes = false;
  /// Its own team is past it. Other teams may not be.
  bool teamIsPast = false;
  /// For a read by the copy engine: how many later ones there certainly are.
  std::optional<unsigned> age;
  auto operator<=>(const Access &) const = default;

  bool conflictsWith(const Access &other) const {
    return (writes || other.writes) && begin < other.end && other.begin < end;
  }
  bool sharesTeamsWith(const Access &other) const {
    return teams > 1 && teams == other.teams && begin == other.begin && type == other.type;
  }
};

using Unfinished = std::set<Access>;

} // namespace

static Access accessTo(Operation *storage, bool writes) {
  auto alloc = dyn_cast<AllocOp>(storage);
  int64_t begin = storage->getAttrOfType<IntegerAttr>("offset").getInt();
  return {begin, begin + storageBytes(storage),
          storage->getResult(0).getType().getAsOpaquePointer(), alloc ? alloc.getTeams() : 1,
          writes};
}

static void passBarrier(Unfinished &unfinished, unsigned teams,
                        std::optional<unsigned> pendingStores) {
  Unfinished left;
  for (Access access : unfinished) {
    if (access.age && pendingStores && *access.age >= *pendingStores)
      access.age.reset();
    access.teamIsPast |= !access.age && access.teams == teams;
    if (access.age || teams > 1)
      left.insert(access);
  }
  unfinished = std::move(left);
}

/// Makes sure that nothing unfinished conflicts with `next` when `op` starts.
static void protect(Operation *op, const Access &next, Unfinished &unfinished) {
  auto barrier = dyn_cast_or_null<BarrierOp>(op->getPrevNode());
  for (const Access &earlier : unfinished) {
    bool teamOnly = earlier.sharesTeamsWith(next);
    if (!earlier.conflictsWith(next) || (teamOnly && earlier.teamIsPast))
      continue;
    if (!barrier) {
      OpBuilder builder(op);
      barrier = BarrierOp::create(builder, op->getLoc(), next.teams, IntegerAttr());
    }
    if (!teamOnly || barrier.getTeams() != next.teams)
      barrier.setTeams(1);
    if (earlier.age)
      barrier.setPendingStores(
          std::min(*earlier.age, barrier.getPendingStores().value_or(*earlier.age)));
  }
  if (barrier)
    passBarrier(unfinished, barrier.getTeams(), barrier.getPendingStores());
}

static void countBackgroundRead(Access read, Unfinished &unfinished) {
  // Ages stop growing here, so that loops reach a fixed point. A lower age only waits for more.
  constexpr unsigned kOldest = 16;
  read.age = 0;
  Unfinished aged{read};
  for (Access access : unfinished) {
    if (access.age)
      access.age = std::min(*access.age + 1, kOldest);
    aged.insert(access);
  }
  unfinished = std::move(aged);
}

static void visit(Block &block, Unfinished &unfinished);

static void visitRegions(Operation *op, Unfinished &unfinished) {
  bool repeats = isa<LoopLikeOpInterface, ForTilesOp>(op);
  for (size_t before = -1; unfinished.size() != before;) {
    before = unfinished.size();
    Unfinished entry = unfinished;
    for (Region &region : op->getRegions())
      for (Block &block : region) {
        Unfinished exit = entry;
        visit(block, exit);
        unfinished.merge(exit);
      }
    if (!repeats)
      return;
  }
}

static void visit(Operation *op, Unfinished &unfinished) {
  if (auto barrier = dyn_cast<BarrierOp>(op))
    return passBarrier(unfinished, barrier.getTeams(), barrier.getPendingStores());
  // A ring orders its own slots. To other buffers it is one block that is written, and then read.
  if (auto ring = dyn_cast<RingOp>(op); ring && !ring.getSignalled())
    return protect(op, accessTo(op, /*writes=*/true), unfinished);
  if (auto wait = dyn_cast<WaitOp>(op)) {
    if (auto ring = wait.getRing().getDefiningOp<RingOp>(); !ring.getSignalled()) {
      passBarrier(unfinished, 1, std::nullopt);
      unfinished.insert(accessTo(ring, /*writes=*/false));
    }
    return;
  }
  if (op->getNumRegions() != 0)
    return visitRegions(op, unfinished);

  SmallVector<Access, 2> accesses;
  for (Value operand : op->getOperands()) {
    if (auto alloc = operand.getDefiningOp<AllocOp>())
      accesses.push_back(accessTo(alloc, isa<CopyOp, WriteOp, KeepOp, SortSlotsOp>(op)));
    // Consumers may touch up a full slot, which its ring knows nothing of.
    if (isa<KeepOp>(op) && operand.getDefiningOp<WaitOp>() &&
        !isa_and_nonnull<KeepOp, BarrierOp>(op->getNextNode())) {
      OpBuilder builder(op->getContext());
      builder.setInsertionPointAfter(op);
      BarrierOp::create(builder, op->getLoc(), 1, IntegerAttr());
    }
  }
  for (const Access &access : accesses)
    protect(op, access, unfinished);
  unfinished.insert(accesses.begin(), accesses.end());
  if (auto copy = dyn_cast<CopyOutOp>(op);
      copy && copy.getEngine() == CopyEngine::Tensor && !accesses.empty())
    countBackgroundRead(accesses.front(), unfinished);
}

static void visit(Block &block, Unfinished &unfinished) {
  for (Operation &op : block)
    visit(&op, unfinished);
}

void mlir::tile::insertBarriers(const Kernel &kernel) {
  Unfinished unfinished;
  visit(*LaunchOp(kernel.launch).getBody(), unfinished);
}
