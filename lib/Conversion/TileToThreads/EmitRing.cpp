// Rings that all warps use in step: a barrier at each wait orders everything.

#include "tile/Analysis/SharedMemory.h"
#include "tile/Conversion/KernelEmitter.h"

using namespace mlir;
using namespace mlir::tile;

Int KernelEmitter::load(Value variable) {
  return {builder, memref::LoadOp::create(builder, variable, ValueRange())};
}

void KernelEmitter::store(Value variable, Value value) {
  memref::StoreOp::create(builder, value, variable, ValueRange());
}

void KernelEmitter::takeSlot(Operation *op, const Cursor &cursor) {
  auto ring = op->getOperand(0).getDefiningOp<RingOp>();
  RingLayout layout(ring);
  Int slot = ring.getType().getSlots() == 1 ? i32(0) : load(cursor.slot);
  for (auto [buffer, offset, stride] :
       llvm::zip_equal(op->getResults(), layout.offsets, layout.strides))
    buffers.map(buffer, slot * (stride / cursor.step) + (*ring.getOffset() + offset));
}

void KernelEmitter::advance(const Cursor &cursor, RingType type) {
  Int next = load(cursor.slot) + cursor.step;
  Int wraps = next.equals(type.getSlots() * cursor.step);
  store(cursor.slot, wraps.select(i32(0), next));
  store(cursor.phase, load(cursor.phase) ^ wraps.toI32());
}

void KernelEmitter::emitRingOp(Operation *op) {
  if (auto created = dyn_cast<RingOp>(op)) {
    int64_t step = created.getSignalled() ? 1 : RingLayout(created).strides.front();
    auto start = [&] { return Cursor{variable(i32(0)), variable(i32(0)), step}; };
    Int last = i32((created.getType().getSlots() - 1) * step);
    rings[created] = {start(), start(), start(), variable(last), variable(last)};
    return;
  }
  Ring &ring = rings[op->getOperand(0)];
  auto type = cast<RingType>(op->getOperand(0).getType());
  if (auto acquire = dyn_cast<AcquireOp>(op)) {
    if (!acquire.getFree())
      synchronize(1);
    ring.asyncCopies = 0;
    if (acquire.getBehind())
      store(ring.producer.slot, load(ring.waitedBefore));
    takeSlot(op, ring.producer);
  } else if (isa<CommitOp>(op)) {
    if (ring.asyncCopies)
      commitCopies();
    advance(ring.producer, type);
  } else if (auto wait = dyn_cast<WaitOp>(op)) {
    if (ring.asyncCopies)
      awaitCopies(static_cast<int>(wait.getAhead()), ring.asyncCopies);
    else
      synchronize(1);
    takeSlot(op, ring.consumer);
    store(ring.waitedBefore, load(ring.waitedLast));
    store(ring.waitedLast, load(ring.consumer.slot));
    advance(ring.consumer, type);
  }
}
