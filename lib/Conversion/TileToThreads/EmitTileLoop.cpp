// The persistent tile scheduler.
//
// Tiles are numbered group by group, and each round deals one to every block. Each warp finds a
// tile's group by itself, with no shared memory and no barrier. Its lanes hold a prefix sum of row
// tiles over a *window* of consecutive groups, and a vote picks the group. To move the window far
// ahead in one step, each lane also holds the prefix sum of one *segment* of all the groups.

#include "tile/Conversion/KernelEmitter.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tile;

class KernelEmitter::TileScheduler {
public:
  TileScheduler(KernelEmitter &emitter, ForTilesOp op)
      : emitter(emitter), builder(emitter.builder), op(op), lanes(emitter.crew.lanes),
        height(op.getTile()[kRow]), cluster(static_cast<int>(emitter.kernel.schedule.getCluster())),
        lane(builder, emitter.lane), equal(op.getEnds().getDefiningOp<EqualEndsOp>()),
        groups((equal && equal.getGroups() ? emitter.scalar(equal.getGroups())
                                           : emitter.size(op.getEnds(), 0))
                   .toI32()),
        rows(emitter.scalar(op.getRows()).toI32()),
        columnTiles(emitter.scalar(op.getColumns())
                        .toI32()
                        .ceilDiv(int64_t{op.getTile()[kColumn]} * cluster)),
        segmentGroups((groups + 1).ceilDiv(lanes)),
        ends(equal ? Value() : emitter.window(op.getEnds(), {Int::index(builder, 0)})),
        segmentTiles(countSegment()), segmentPrefix(emitter.prefixSum(segmentTiles)) {}

  void emit() {
    Int zero = emitter.i32(0);
    Int blocks = emitter.scalar(LaunchOp(emitter.kernel.launch).getBlocks()).toI32();
    Int total = last(segmentPrefix) * columnTiles, takers = blocks / cluster;
    // Tiles differ in height. If each round were dealt in the same order, a block could get the
    // tall ones every time, fall behind, and find that the others' operands have left the cache.
    constexpr int kRotation = 5;
    int rotation = rowStep() < height ? kRotation : 0;
    auto seatIn = [&](Int round) {
      return rotation ? (seat(blocks) + round * rotation) % takers : seat(blocks);
    };
    Int fullRounds = total / takers;
    Int rounds = fullRounds + (seatIn(fullRounds) < total - fullRounds * takers).toI32();
    auto body = [&](OpBuilder &, Location, Value round, ValueRange carried) {
      Int tile = Int(builder, round) * takers + seatIn({builder, round});
      Window window = seek(unflatten(carried), tile / columnTiles);
      place(window, tile);
      emitter.emitBlock(*op.getBody());
      scf::YieldOp::create(builder, flatten(window));
    };
    scf::ForOp::create(builder, emitter.turn, rounds, emitter.i32(emitter.turns),
                       flatten({zero, zero, zero, zero}), body);
  }

private:
  /// Lane i describes the group `next - lanes + i`.
  struct Window {
    Int next;
    /// The row tiles up to and including the lane's group.
    Int prefix;
    Int begin, end;
  };

  static SmallVector<Value> flatten(const Window &window) {
    return {window.next, window.prefix, window.begin, window.end};
  }
  Window unflatten(ValueRange values) {
    return {{builder, values[0]}, {builder, values[1]}, {builder, values[2]}, {builder, values[3]}};
  }

  int rowStep() const {
    int step = static_cast<int>(emitter.kernel.schedule.getRowStep());
    return step == 0 || height % step != 0 ? height : step;
  }

  Int last(Int value) { return emitter.broadcast(value, emitter.i32(lanes - 1)); }

  Int readEnd(Int group) {
    if (equal)
      return (group + 1).toI64() * emitter.scalar(equal.getRows()).toI64();
    Type element = op.getEnds().getType().getElementType();
    // Clamping keeps the load unconditional, so that all of a lane's loads are in flight at once.
    Int offset = group.min(groups - 1).max(0).to(emitter.offsetType()) *
                 emitter.stride(op.getEnds(), 0).to(emitter.offsetType());
    return {builder, emitter.unpack(emitter.loadGlobal({ends, offset, groups > 0},
                                                       VectorType::get(1, element)))[0]};
  }

  /// The row after a group, or -1 if that is out of range. Groups before the first are empty, and
  /// the one after the last takes the remaining rows.
  Int endOf(Int group) {
    Int end = readEnd(group);
    if (!end.type().isInteger(32))
      end = ((end < 0) | (end > INT32_MAX)).select(end.like(-1), end).toI32();
    return (group < 0).select(emitter.i32(0), (group < groups).select(end, rows));
  }

  /// Counts the row tiles of this lane's segment, and traps on ends that are out of order.
  Int countSegment() {
    constexpr int kLongestUnrolled = 20;
    Int first = lane * segmentGroups;
    auto step = [&](Int index, ValueRange state) -> SmallVector<Value> {
      Int begin(builder, state[0]), tiles(builder, state[1]), bad(builder, state[2]);
      Int end = endOf(first + index);
      return {end, tiles + (end - begin).ceilDiv(height), bad | (end < begin)};
    };
    SmallVector<Value> state{endOf(first - 1), emitter.i32(0), !emitter.always()};
    if (int64_t count = segmentGroups.known().value_or(INT32_MAX); count <= kLongestUnrolled) {
      for (int64_t index = 0; index < count; ++index)
        state = step(emitter.i32(index), state);
    } else {
      auto body = [&](OpBuilder &, Location, Value index, ValueRange carried) {
        scf::YieldOp::create(builder, step({builder, index}, carried));
      };
      state =
          scf::ForOp::create(builder, emitter.i32(0), segmentGroups, emitter.i32(1), state, body)
              .getResults();
    }
    // The sequence runs from 0 to `rows`, so any end outside that range makes it decrease
    // somewhere.
    emitter.when(emitter.countLanes({builder, state[2]}) > 0, [&] { LLVM::Trap::create(builder); });
    return {builder, state[1]};
  }

  /// Blocks are dealt to the chiplets in turn. Renumbering them gives each chiplet a run of
  /// neighbouring tiles, which share operands in its cache.
  Int seat(Int blocks) {
    int chiplets = emitter.kernel.target.chiplets;
    Int block = emitter.blockId();
    if (chiplets == 1)
      return block / cluster;
    Int chiplet = block % chiplets;
    return chiplet * (blocks / chiplets) + chiplet.min(blocks % chiplets) + block / chiplets;
  }

  /// Moves the window on until it holds the group of row tile `wanted`.
  Window seek(const Window &start, Int wanted) {
    auto isBehind = [&](OpBuilder &, Location, ValueRange carried) {
      scf::ConditionOp::create(builder, last(unflatten(carried).prefix) <= wanted, carried);
    };
    auto move = [&](OpBuilder &, Location, ValueRange carried) {
      Window window = unflatten(carried);
      Int segment = emitter.countLanes(segmentPrefix <= wanted);
      Int jumps = segment * segmentGroups > window.next;
      Int first = jumps.select(segment * segmentGroups, window.next);
      Int before = jumps.select(emitter.broadcast(segmentPrefix - segmentTiles, segment),
                                last(window.prefix));
      Int begin = endOf(first + lane - 1), end = endOf(first + lane);
      scf::YieldOp::create(
          builder,
          flatten({first + lanes, before + emitter.prefixSum((end - begin).ceilDiv(height)), begin,
                   end}));
    };
    SmallVector<Value> state = flatten(start);
    return unflatten(
        scf::WhileOp::create(builder, ValueRange(state).getTypes(), state, isBehind, move)
            .getResults());
  }

  /// Gives the body's arguments the values of `tile`.
  void place(const Window &window, Int tile) {
    Int owner = emitter.countLanes(window.prefix <= tile / columnTiles);
    Int begin = emitter.broadcast(window.begin, owner), end = emitter.broadcast(window.end, owner);
    Int rowTiles = (end - begin).ceilDiv(height);
    Int index = tile - (emitter.broadcast(window.prefix, owner) - rowTiles) * columnTiles;

    // Most groups have one row tile, and need none of the divisions.
    auto whole = [&](OpBuilder &, Location) {
      scf::YieldOp::create(builder, ValueRange{begin, end, index});
    };
    auto part = [&](OpBuilder &, Location) {
      scf::YieldOp::create(builder, split(begin, end, rowTiles, index));
    };
    ValueRange found = scf::IfOp::create(builder, rowTiles.equals(1), whole, part).getResults();

    Int column =
        (Int(builder, found[2]) * cluster + emitter.blockId() % cluster) * op.getTile()[kColumn];
    std::array<Int, ForTilesOp::kArguments> arguments{
        window.next - lanes + owner, Int(builder, found[0]), Int(builder, found[1]), column};
    for (auto [argument, value] : llvm::zip_equal(op.getBody()->getArguments(), arguments))
      emitter.scalars.map(argument, value.toIndex());
  }

  /// The first row, the end row and the column tile of a group's tile number `index`.
  SmallVector<Value> split(Int begin, Int end, Int rowTiles, Int index) {
    // Walk down a band of rows before moving along, and make the bands about equally high.
    int wantedBand = static_cast<int>(emitter.kernel.schedule.getBand());
    Int band = rowTiles.ceilDiv(((rowTiles + wantedBand / 2) / wantedBand).max(1));
    Int top = index / columnTiles / band * band;
    Int inBand = index - top * columnTiles, bandHeight = band.min(rowTiles - top);
    Int column = inBand / bandHeight;
    Int rowTile = top + inBand - column * bandHeight;

    // Share the rows evenly in steps, so that no tile is left with a sliver.
    int step = rowStep();
    Int steps = (end - begin).ceilDiv(step);
    Int each = step == height ? emitter.i32(1) : steps / rowTiles, spare = steps - each * rowTiles;
    Int first = begin + (rowTile * each + rowTile.min(spare)) * step;
    Int count = ((each + (rowTile < spare).toI32()) * step).min(end - first);
    return {first, first + count, column};
  }

  KernelEmitter &emitter;
  ImplicitLocOpBuilder &builder;
  ForTilesOp op;
  int lanes, height, cluster;
  Int lane;
  /// Null if the ends are in memory.
  EqualEndsOp equal;
  Int groups, rows, columnTiles, segmentGroups;
  Value ends;
  Int segmentTiles, segmentPrefix;
};

void KernelEmitter::emitTileLoop(ForTilesOp op) {
  if (!op.getEnds().getDefiningOp<EqualEndsOp>() &&
      !LaunchOp(kernel.launch).getRegion().isAncestor(op.getRows().getParentRegion()))
    GroupEndsOp::create(host, op.getEnds(), op.getRows());
  TileScheduler(*this, op).emit();
}

void KernelEmitter::emitGroupRange(GroupRangeOp op) {
  Int group = scalar(op.getGroup()), rows = scalar(op.getRows());
  auto endOf = [&](Int number) {
    Int end = loadInteger(op.getEnds(), {number.max(0)}, always());
    return (number < 0)
        .select(rows.like(0), Int(builder, arith::IndexCastOp::create(builder, rows.type(), end)));
  };
  Int begin = endOf(group - 1), end = endOf(group);
  when((begin < 0) | (end < begin) | (end > rows), [&] { LLVM::Trap::create(builder); });
  // All lanes loaded the same, which the back end does not know.
  scalars.map(op.getBegin(), broadcast(begin.toI32(), i32(0)).toIndex());
  scalars.map(op.getEnd(), broadcast(end.toI32(), i32(0)).toIndex());
  if (!LaunchOp(kernel.launch).getRegion().isAncestor(op.getRows().getParentRegion()))
    GroupEndsOp::create(host, op.getEnds(), op.getRows());
}
