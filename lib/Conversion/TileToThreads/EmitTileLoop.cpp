// The persistent tile scheduler.
//
// Tiles are numbered group by group, and each round deals one to every cluster. Each warp finds a
// tile's group by itself, with no shared memory and no barrier. Its lanes hold a prefix sum of row
// tiles over a *window* of consecutive groups, and a vote picks the group. To move the window far
// ahead in one step, each lane also holds the prefix sum of one *segment* of all the groups.

#include "tile/Conversion/KernelEmitter.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tile;

/// A tile's rows are a multiple of this, but for its group's last. Matrices have whole tiles, so
/// that no window needs an end.
static int rowStepOf(const Kernel &kernel, ForTilesOp op) {
  int step = static_cast<int>(kernel.schedule.getRowStep()), rows = op.getTile()[kRow];
  return step == 0 || rows % step != 0 || op.getEnds().getDefiningOp<EqualEndsOp>() ? rows : step;
}

/// Finds the *place* of a cluster's tile: its group, first row, end row and column tile.
class KernelEmitter::TileScheduler {
public:
  TileScheduler(KernelEmitter &emitter, ForTilesOp op)
      : emitter(emitter), builder(emitter.builder), op(op), lanes(emitter.crew.lanes),
        shape(clusterShape(emitter.kernel.schedule)), height(op.getTile()[kRow] * shape[kRow]),
        cluster(shape[kRow] * shape[kColumn]), lane(builder, emitter.lane),
        equal(op.getEnds().getDefiningOp<EqualEndsOp>()),
        groups((equal && equal.getGroups() ? emitter.scalar(equal.getGroups())
                                           : emitter.size(op.getEnds(), 0))
                   .toI32()),
        rows(emitter.scalar(op.getRows()).toI32()),
        columnTiles(emitter.scalar(op.getColumns())
                        .toI32()
                        .ceilDiv(int64_t{op.getTile()[kColumn]} * shape[kColumn])),
        segmentGroups((groups + 1).ceilDiv(lanes)),
        ends(equal ? Value() : emitter.window(op.getEnds(), {Int::index(builder, 0)})),
        segmentTiles(countSegment()), segmentPrefix(emitter.prefixSum(segmentTiles)),
        blocks(emitter.scalar(LaunchOp(emitter.kernel.launch).getBlocks()).toI32()),
        total(last(segmentPrefix) * columnTiles), takers(blocks / cluster),
        drawn(emitter.variable(emitter.i32(-1))) {
    for (Value &field : state)
      field = emitter.variable(emitter.i32(0));
  }

  void dealInRounds() {
    // Tiles differ in height. If each round were dealt in the same order, a block could get the
    // tall ones every time, fall behind, and find that the others' operands have left the cache.
    constexpr int kRotation = 5;
    auto tileOf = [&](Int round) {
      return round * takers +
             (rowStep() < op.getTile()[kRow] ? (seat() + round * kRotation) % takers : seat());
    };
    auto hasTile = [&](OpBuilder &, Location, ValueRange round) {
      Int tile = tileOf({builder, round[0]});
      scf::ConditionOp::create(builder, tile < total, ValueRange{round[0], tile});
    };
    auto body = [&](OpBuilder &, Location, ValueRange carried) {
      emitter.emitTile(op, find({builder, carried[1]}));
      scf::YieldOp::create(builder, Value(Int(builder, carried[0]) + emitter.turns));
    };
    scf::WhileOp::create(builder, TypeRange{total.type(), total.type()}, emitter.turn, hasTile,
                         body);
  }

  /// Nothing waits for the result until `post`.
  void draw() { emitter.store(drawn, emitter.drawTile(total)); }

  /// Posts the place of the cluster's next tile, or a negative group, and says whether it has one.
  Int post(Int round) {
    Int before = emitter.broadcast(emitter.load(drawn), emitter.i32(0));
    Int tile = (before < 0).select(round * takers + seat(), takers + before);
    emitter.when(
        tile < total, [&] { emitter.postTile(round, find(tile)); },
        [&] {
          // Each set of consumers must learn of it.
          for (int turn = 0; turn < emitter.kernel.turns(); ++turn)
            emitter.postTile(round + turn,
                             SmallVector<Value>(ForTilesOp::kArguments, emitter.i32(-1)));
        });
    return tile < total;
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

  int rowStep() { return rowStepOf(emitter.kernel, op); }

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
  Int seat() {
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

  /// Each tile must come after the one before.
  SmallVector<Value> find(Int tile) {
    auto fields =
        llvm::map_to_vector(state, [&](Value field) -> Value { return emitter.load(field); });
    Window window = seek(unflatten(fields), tile / columnTiles);
    for (auto [value, field] : llvm::zip_equal(flatten(window), state))
      emitter.store(field, value);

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

    return {window.next - lanes + owner, found[0], found[1], found[2]};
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
  int lanes;
  /// Of a cluster: its blocks along each side, its rows, and all its blocks.
  Point shape;
  int height, cluster;
  Int lane;
  /// Null if the ends are in memory.
  EqualEndsOp equal;
  Int groups, rows, columnTiles, segmentGroups;
  Value ends;
  Int segmentTiles, segmentPrefix, blocks, total, takers;
  /// Variables: the latest draw, and the fields of the window.
  Value drawn;
  std::array<Value, 4> state;
};

/// Gives the body this block's part of a cluster's tile.
void KernelEmitter::emitTile(ForTilesOp op, ValueRange place) {
  auto [stack, beside] = clusterShape(kernel.schedule);
  Int first(builder, place[1]), end(builder, place[2]),
      rank = blockId() % (int64_t{stack} * beside);
  if (stack > 1) {
    int step = rowStepOf(kernel, op);
    Int share = (end - first).ceilDiv(int64_t{step} * stack) * step;
    Int own = (end - first - rank * share).max(0).min(share);
    first = first + rank * share;
    end = first + own;
  }
  Int column = (Int(builder, place[3]) * beside + rank % beside) * op.getTile()[kColumn];
  std::array<Int, ForTilesOp::kArguments> values{Int(builder, place[0]), first, end, column};
  for (auto [argument, value] : llvm::zip_equal(op.getBody()->getArguments(), values))
    scalars.map(argument, value.toIndex());
  // An epilogue gives the lane another name.
  llvm::SaveAndRestore sameLane(lane);
  emitBlock(*op.getBody());
}

bool KernelEmitter::hasDealer() const {
  return kernel.hasQueue() && std::cmp_less(crew.warps, kernel.schedule.getProducers());
}

void KernelEmitter::emitDealer(Block &producers) {
  ForTilesOp op = *producers.getOps<ForTilesOp>().begin();
  for (Operation &earlier : llvm::make_range(producers.begin(), Block::iterator(op)))
    if (isMemoryEffectFree(&earlier))
      emit(&earlier);
  TileScheduler scheduler(*this, op);
  auto post = [&](OpBuilder &, Location, ValueRange round) {
    scf::ConditionOp::create(builder, scheduler.post({builder, round[0]}), round);
  };
  auto draw = [&](OpBuilder &, Location, ValueRange round) {
    sleepUntilWoken();
    scheduler.draw();
    scf::YieldOp::create(builder, Value(Int(builder, round[0]) + 1));
  };
  scf::WhileOp::create(builder, builder.getI32Type(), Value(i32(0)), post, draw);
}

void KernelEmitter::dealFromQueue(ForTilesOp op) {
  Int leads = kernel.isProducer(op)
                  ? (Int(builder, warp) | blockId() % kernel.schedule.getCluster()).equals(0)
                  : !always();
  std::optional<TileScheduler> scheduler;
  if (kernel.isProducer(op) && !hasDealer())
    scheduler.emplace(*this, op);
  Value isDue = variable(leads);
  auto order = [&] {
    when(load(isDue) & leads, [&] { scheduler ? scheduler->draw() : wakeDealer(); });
    store(isDue, !always());
  };
  orderTile = order;

  auto receive = [&](OpBuilder &, Location, ValueRange carried) {
    Int round(builder, carried[0]);
    if (scheduler)
      when(leads, [&] { scheduler->post(round); });
    SmallVector<Value> place = receiveTile(round);
    place.push_back(round);
    scf::ConditionOp::create(builder, Int(builder, place.front()) >= 0, place);
  };
  auto body = [&](OpBuilder &, Location, ValueRange place) {
    store(isDue, always());
    emitTile(op, place.drop_back());
    order();
    scf::YieldOp::create(builder, Value(Int(builder, place.back()) + turns));
  };
  scf::WhileOp::create(builder, SmallVector<Type>(ForTilesOp::kArguments + 1, turn.getType()), turn,
                       receive, body);
}

void KernelEmitter::emitTileLoop(ForTilesOp op) {
  if (!op.getEnds().getDefiningOp<EqualEndsOp>() &&
      !LaunchOp(kernel.launch).getRegion().isAncestor(op.getRows().getParentRegion()))
    GroupEndsOp::create(host, op.getEnds(), op.getRows());
  if (kernel.hasQueue())
    dealFromQueue(op);
  else
    TileScheduler(*this, op).dealInRounds();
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
