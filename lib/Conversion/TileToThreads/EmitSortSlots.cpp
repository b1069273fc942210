// A stable counting sort of the routing slots, in one launch.
//
// Each block owns a run of slots. It counts the ids of all slots, and of those before its run,
// which tells it where each expert's share of its run begins. That repeats work, but ids are few
// and in the cache, and no block has to wait for another.

#include "tile/Conversion/KernelEmitter.h"

using namespace mlir;
using namespace mlir::tile;

class KernelEmitter::SlotSorter {
public:
  SlotSorter(KernelEmitter &emitter, SortSlotsOp op)
      : emitter(emitter), builder(emitter.builder), op(op),
        bins(op.getCounters().getType().getColumns()), threads(emitter.crew.threads()),
        lane(builder, emitter.lane), warp(builder, emitter.warp), thread(emitter.threadInCrew()),
        choices(emitter.size(op.getIds(), 1).toI32()),
        slots(emitter.size(op.getIds(), 0).toI32() * choices) {}

  void emit() {
    Int blocks = emitter.scalar(LaunchOp(emitter.kernel.launch).getBlocks()).toI32();
    Int share = slots.ceilDiv(blocks * emitter.crew.lanes) * emitter.crew.lanes;
    Int first = (emitter.blockId() * share).min(slots), end = (first + share).min(slots);
    // The first round's ids travel while the counters are cleared.
    Int firstKey = keyOf(first + thread);
    repeat(thread, emitter.i32(2 * int64_t{bins}), threads,
           [&](Int bin) { set(bin, bin.like(0)); });
    emitter.synchronize(1);
    count(emitter.i32(0), first, kBefore);
    emitter.when(first + thread < slots, [&] { increase(firstKey + kRest * bins); });
    count(first + threads, slots, kRest);
    emitter.synchronize(1);
    emitter.when(warp.equals(0), [&] { findStarts(); });
    emitter.synchronize(1);
    repeat(first, end, threads, [&](Int round) { place(round, end); });
  }

private:
  /// The rows of the counters. The first becomes each expert's next free place.
  static constexpr int64_t kBefore = 0, kRest = 1;

  void repeat(Int from, Int to, int64_t step, function_ref<void(Int)> body) {
    scf::ForOp::create(builder, from, to, from.like(step), ValueRange(),
                       [&](OpBuilder &, Location, Value index, ValueRange) {
                         body({builder, index});
                         scf::YieldOp::create(builder);
                       });
  }

  Value counterIndex(Int bin) {
    return emitter.sharedIndex(Int(builder, emitter.buffers.lookup(op.getCounters())) + bin * 4,
                               bin.type());
  }
  Value counters() { return emitter.sharedMemory(builder.getI32Type()); }
  Int get(Int bin) {
    return {builder, memref::LoadOp::create(builder, counters(), counterIndex(bin))};
  }
  void set(Int bin, Int value) {
    memref::StoreOp::create(builder, value, counters(), counterIndex(bin));
  }
  void increase(Int bin) {
    memref::AtomicRMWOp::create(builder, arith::AtomicRMWKind::addi, bin.like(1), counters(),
                                counterIndex(bin));
  }

  void store(Value memref, Int index, Int value) {
    int64_t rank = cast<MemRefType>(memref.getType()).getRank();
    Value start = emitter.window(memref, SmallVector<Int>(rank, Int::index(builder, 0)));
    emitter.storeGlobal({start, index.toIndex(), emitter.always()}, emitter.pack({value}));
  }

  /// A slot's expert. The last bin takes the skipped slots.
  Int keyOf(Int slot) {
    Int inside = slot.min(slots - 1);
    SmallVector<Int> indices{inside / choices.max(1), inside % choices.max(1)};
    if (op.getIds().getType().getLayout().isIdentity())
      indices = {inside.like(0), inside};
    Int id = emitter.loadInteger(op.getIds(), indices, slots > 0);
    return ((id >= 0) & (id < bins - 1)).select(id, bins - 1).toI32();
  }

  void count(Int from, Int to, int64_t row) {
    constexpr int kInFlight = 8;
    repeat(from + thread, to, int64_t{kInFlight} * threads, [&](Int slot) {
      SmallVector<Int> keys;
      for (int64_t i = 0; i < kInFlight; ++i)
        keys.push_back(keyOf(slot + i * threads));
      for (int64_t i = 0; i < kInFlight; ++i)
        emitter.when(slot + i * threads < to, [&] { increase(keys[i] + row * bins); });
    });
  }

  /// One warp takes the prefix sum over the experts, with a run of them in each lane.
  void findStarts() {
    // An odd run keeps the lanes in different banks.
    int run = llvm::divideCeilSigned(bins, emitter.crew.lanes) | 1;
    Int first = lane * run, end = (first + run).min(bins);
    auto accumulate = [&](Int start, function_ref<void(Int, Int, Int, Int)> visit) {
      auto body = [&](OpBuilder &, Location, Value index, ValueRange carried) {
        Int bin(builder, index), sum(builder, carried[0]), before = get(bin);
        Int next = sum + before + get(bin + kRest * bins);
        visit(bin, sum, before, next);
        scf::YieldOp::create(builder, Value(next));
      };
      return Int(
          builder,
          scf::ForOp::create(builder, first, end, first.like(1), Value(start), body).getResult(0));
    };
    Int total = accumulate(first.like(0), [](Int, Int, Int, Int) {});
    accumulate(emitter.prefixSum(total) - total, [&](Int bin, Int start, Int before, Int next) {
      set(bin, start + before);
      emitter.when(emitter.blockId().equals(0) & (bin < bins - 1),
                   [&] { store(op.getEnds(), bin, next); });
    });
  }

  /// Places one slot for each thread.
  void place(Int round, Int end) {
    Int slot = round + thread, key = keyOf(slot), active = slot < end;
    // The lanes with the same key are those that agree in each of its bits.
    Int peers = emitter.ballot(active);
    for (int bit = 1; bit < bins; bit *= 2) {
      Int isSet = (key & bit) > 0, votes = emitter.ballot(isSet);
      peers = peers & isSet.select(votes, votes ^ -1);
    }
    Int earlier =
        Int(builder, arith::ShLIOp::create(builder, peers.like(1), lane.to(peers.type()))) - 1;
    Int rank = emitter.countBits(peers & earlier);
    Int leader = emitter.countBits((peers ^ (peers - 1)) / 2);

    // Warps claim their places in order, which is what makes the sort stable.
    Value start = emitter.variable(slot.like(0));
    repeat(slot.like(0), (end - round).min(threads).ceilDiv(emitter.crew.lanes), 1, [&](Int turn) {
      emitter.when(turn.equals(warp) & active & rank.equals(0), [&] {
        Int next = get(key);
        emitter.store(start, next);
        set(key, next + emitter.countBits(peers));
      });
      emitter.synchronize(1);
    });
    Int position = emitter.shuffle(emitter.load(start), leader) + rank;
    emitter.when(active, [&] {
      Int kept = key < bins - 1;
      store(op.getRows(), position, kept.select(slot / choices.max(1), -1));
      store(op.getSlots(), position, kept.select(slot, -1));
      store(op.getPositions(), slot, kept.select(position, -1));
    });
  }

  KernelEmitter &emitter;
  ImplicitLocOpBuilder &builder;
  SortSlotsOp op;
  int bins, threads;
  Int lane, warp, thread, choices, slots;
};

void KernelEmitter::emitSortSlots(SortSlotsOp op) { SlotSorter(*this, op).emit(); }
