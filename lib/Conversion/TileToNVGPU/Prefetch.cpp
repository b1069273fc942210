// Keeps the memory busy between two kernels of an expert layer.

#include "Emitters.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::tile;

/// The lowest id of all lanes that is above `floor`, or else `none`.
Int HopperEmitter::lowestAbove(Int id, Int floor, Int none) {
  Int lowest = (id > floor).select(id, none);
  for (int bit = 1; bit < crew.lanes; bit *= 2)
    lowest = lowest.min(shuffle(lowest, Int(builder, lane) ^ bit));
  return lowest;
}

/// Each block asks for one run of bytes. The runs cover one expert after another.
void HopperEmitter::emitPrefetch(PrefetchExpertsOp op) {
  constexpr int kMostExperts = 8;
  Value weights = op.getWeights(), ids = op.getIds();
  int64_t elementBytes = bytesOf(op.getWeights().getType().getElementType());
  Int zero = Int::index(builder, 0), experts = size(weights, 0).toI32();
  Int rows = size(weights, 1), columns = size(weights, 2);
  Int reach =
      ((rows - 1) * stride(weights, 1) + (columns - 1) * stride(weights, 2) + 1) * elementBytes;
  Int span = ((rows > 0) & (columns > 0)).select(reach.min(op.getBytes()), 0).toI32();
  Int blocks = scalar(LaunchOp(kernel.launch).getBlocks()).toI32();
  Int run = i32(op.getBytes() / kVectorBytes).ceilDiv(blocks) * kVectorBytes;
  Int runs = span.ceilDiv(run).max(1), rank = blockId() / runs, first = blockId() % runs * run;

  // A warp's worth of slots is enough to name some of the first experts.
  Int slot(builder, lane), choices = size(ids, 1).toI32().max(1);
  Int isSlot = slot < (size(ids, 0) * size(ids, 1)).toI32();
  Int id = loadInteger(ids, {slot / choices, slot % choices}, isSlot);
  id = (isSlot & (id >= 0) & (id < experts.to(id.type()))).select(id.toI32(), experts);
  auto next = [&](OpBuilder &, Location, Value, ValueRange floor) {
    scf::YieldOp::create(builder, Value(lowestAbove(id, {builder, floor[0]}, experts)));
  };
  Int passes = (rank < kMostExperts).select(rank + 1, 0);
  Int expert(
      builder,
      scf::ForOp::create(builder, i32(0), passes, i32(1), Value(i32(-1)), next).getResult(0));

  Int start = windowAddress(window(weights, {expert.toIndex(), zero, zero}));
  Int begin = (start + first.toIndex()).ceilDiv(kVectorBytes) * kVectorBytes;
  Int bytes = ((start + span.toIndex() - begin) & -kVectorBytes).min(run.toIndex()).toI32();
  when(slot.equals(0) & (expert >= 0) & (expert < experts) & (bytes > 0),
       [&] { NVVM::CpAsyncBulkPrefetchOp::create(builder, globalPointer(begin), bytes, Value()); });
}
