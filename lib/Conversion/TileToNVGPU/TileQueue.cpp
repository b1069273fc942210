// Deals tiles in the order in which clusters become free.
//
// In fixed rounds, blocks drift apart until those that share an operand no longer meet in the
// cache, and the unluckiest block sets the time. Here one producer draws each tile from a counter
// in global memory, and posts it to all warps of its cluster through a ring of two slots.

#include "Emitters.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::tile;

constexpr int kSlots = 2;

void HopperEmitter::setUpQueue() {
  Block &producers = (*LaunchOp(kernel.launch).getOps<RolesOp>().begin()).getProducers().front();
  int readers = (kernel.consumerWarps() + kernel.crew(&producers.front()).warps) * cluster();
  for (int slot = 0; slot < kSlots; ++slot)
    for (auto [field, arrivals] : {std::pair(Mailbox::Full, 1), std::pair(Mailbox::Empty, readers)})
      NVVM::MBarrierInitOp::create(builder, mailbox(i32(slot), field), i32(arrivals), Value());
}

void HopperEmitter::postTile(Int round, ValueRange place) {
  Int slot = round % kSlots, rank(builder, lane);
  awaitSignal(mailbox(slot, Mailbox::Empty), (round / kSlots % 2) ^ 1);
  when(rank < cluster(), [&] {
    Value target = mailbox(slot, Mailbox::Tile), full = mailbox(slot, Mailbox::Full);
    if (cluster() == 1) {
      LLVM::StoreOp::create(builder, pack(llvm::to_vector(place)), target);
      return arrive(full, rank);
    }
    // A plain store to another block would need a fence across the whole cluster.
    SmallVector<Value> operands{inBlock(target, rank), inBlock(full, rank)};
    llvm::append_range(operands, place);
    NVVM::MBarrierArriveExpectTxOp::create(builder, Type(), operands[1], i32(kVectorBytes),
                                           NVVM::MemScopeKind::CTA, false, Value());
    inlinePtx("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [$0], {$2, $3, $4, "
              "$5}, [$1];",
              "r,r,r,r,r,r", operands);
  });
}

/// Every tile is followed by one draw, so the last draw finds `total - 1` and wraps to zero.
Int HopperEmitter::drawTile(Int total) {
  Int counter = scalar(TileCounterOp::create(host)).toI64();
  Value drawn = variable(i32(-1));
  when(Int(builder, lane).equals(0) & !counter.equals(0), [&] {
    store(drawn,
          LLVM::AtomicRMWOp::create(builder, LLVM::AtomicBinOp::uinc_wrap, globalPointer(counter),
                                    total - 1, LLVM::AtomicOrdering::monotonic));
  });
  return load(drawn);
}

void HopperEmitter::wakeDealer() {
  NVVM::BarrierArriveOp::create(builder, i32(kDealerBarrier), i32(int64_t{2} * crew.lanes));
}

void HopperEmitter::sleepUntilWoken() {
  NVVM::BarrierOp::create(builder, Type(), i32(kDealerBarrier), i32(int64_t{2} * crew.lanes),
                          nullptr, Value());
}

SmallVector<Value> HopperEmitter::receiveTile(Int round) {
  Int slot = round % kSlots;
  awaitSignal(mailbox(slot, Mailbox::Full), round / kSlots % 2);
  auto type = VectorType::get(ForTilesOp::kArguments, builder.getI32Type());
  SmallVector<Value> place =
      unpack(LLVM::LoadOp::create(builder, type, mailbox(slot, Mailbox::Tile)));
  // This tells ptxas that the place is the same throughout the warp.
  for (Value &field : place)
    field = broadcast({builder, field}, i32(0));
  NVVM::SyncWarpOp::create(builder, everyLane());
  when(Int(builder, lane).equals(0), [&] { arrive(mailbox(slot, Mailbox::Empty), i32(0)); });
  return place;
}
