#include "tile/Analysis/SharedMemory.h"

using namespace mlir;
using namespace mlir::tile;

static int alignmentOf(Type type) {
  if (auto ring = dyn_cast<RingType>(type))
    return *llvm::max_element(llvm::map_to_vector(ring.getBuffers(), alignmentOf));
  return hasDescriptorLayout(cast<SharedType>(type).getTile()) ? kSwizzlePatternBytes
                                                               : kVectorBytes;
}

RingLayout::RingLayout(RingOp ring) {
  auto alignedFor = [](int64_t offset, Type next) {
    return static_cast<int64_t>(llvm::alignTo(offset, alignmentOf(next)));
  };
  RingType type = ring.getType();
  int64_t end = 0;
  for (Type buffer : type.getBuffers()) {
    int64_t bytes = cast<SharedType>(buffer).getTile().bytes();
    offsets.push_back(alignedFor(end, buffer));
    strides.push_back(alignedFor(bytes, buffer));
    end = offsets.back() + (ring.getSignalled() ? strides.back() * type.getSlots() : bytes);
  }
  if (!ring.getSignalled())
    llvm::fill(strides, alignedFor(end, type));
  signalsOffset = ring.getSignalled() ? end : strides.front() * type.getSlots();
}

int64_t mlir::tile::storageBytes(Operation *allocOrRing) {
  if (auto alloc = dyn_cast<AllocOp>(allocOrRing))
    return alloc.getType().getTile().bytes();
  auto ring = cast<RingOp>(allocOrRing);
  int signals = ring.getSignalled() ? 2 * ring.getType().getSlots() * kSignalBytes : 0;
  return RingLayout(ring).signalsOffset + signals;
}

int mlir::tile::storageAlignment(Operation *allocOrRing) {
  return alignmentOf(allocOrRing->getResult(0).getType());
}

LogicalResult mlir::tile::verifyStorageUses(LaunchOp launch) {
  WalkResult result = launch.walk([&](Operation *op) -> WalkResult {
    for (Value operand : op->getOperands()) {
      Operation *source = operand.getDefiningOp();
      if (isa<SharedType, RingType>(operand.getType()) &&
          (!isa_and_nonnull<AllocOp, RingOp, AcquireOp, WaitOp>(source) ||
           !launch->isAncestor(source)))
        return op->emitOpError() << "expected " << operand.getType()
                                 << " to come straight from the op that makes it";
    }
    return success();
  });
  return failure(result.wasInterrupted());
}

SmallVector<Operation *> mlir::tile::usersOf(Value buffer) {
  auto result = cast<OpResult>(buffer);
  if (isa<AllocOp>(result.getOwner()))
    return llvm::to_vector(buffer.getUsers());
  SmallVector<Operation *> users;
  for (Operation *side : result.getOwner()->getOperand(0).getUsers())
    if (isa<AcquireOp, WaitOp>(side))
      llvm::append_range(users, side->getResult(result.getResultNumber()).getUsers());
  return users;
}
