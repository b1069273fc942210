#include "RowLookup.h"

using namespace mlir;
using namespace mlir::tile;

KernelEmitter::RowLookup::RowLookup(KernelEmitter &emitter, GlobalAccess op,
                                    const RegisterLayout &layout)
    : emitter(emitter), builder(emitter.builder), op(op), layout(layout),
      dim(op.getDims()[kRow] == 0 ? kRow : kColumn),
      first(emitter.scalar(op.getIndices().front())) {
  for (int number = 0; number < count(layout.registers); ++number)
    rows.try_emplace(locate(layout.registers, number)[dim]);
  Block *block = builder.getInsertionBlock();
  auto loop = dyn_cast_or_null<scf::ForOp>(block->getParentOp());
  auto changesInLoop = [&](Value value) {
    return value && emitter.scalars.lookupOrDefault(value).getParentBlock() == block;
  };
  if (loop && changesInLoop(op.getIndices().front())) {
    distribute(readAhead(loop));
    return;
  }

  OpBuilder::InsertionGuard guard(builder);
  if (loop && !changesInLoop(op.getEnd(dim)))
    builder.setInsertionPoint(loop);
  // ptxas would wait for each of many reads before it starts the next, unless they feed shuffles.
  bool isSpread = rows.size() > 2;
  if (isSpread)
    distribute(readSpread(first));
  for (auto &[step, row] : rows) {
    Int place = emitter.threadPosition(layout)[dim] + step;
    row = checked(isSpread ? Int(builder, row) : read(first, place), place);
  }
}

Int KernelEmitter::RowLookup::read(Int start, Int offset) {
  // Clamping keeps the loads unconditional. Where there are tiles, there is a row to clamp to.
  Int last = emitter.size(op.getGather(), 0) - 1;
  Int any = op->getParentOfType<ForTilesOp>() ? emitter.always() : last >= 0;
  start = start.min(last);
  return emitter.loadInteger(op.getGather(), {start + offset.min((last - start).toI32()).toIndex()},
                             any);
}

Int KernelEmitter::RowLookup::checked(Int row, Int place) {
  Int inside = row < emitter.size(op.getMemref(), 0).toI32();
  std::optional<Int> limit = emitter.limit(op, dim);
  return (limit ? inside & (place < *limit) : inside).select(row, -1);
}

SmallVector<Int> KernelEmitter::RowLookup::readSpread(Int start) {
  SmallVector<Int> spread;
  for (int place = 0; place < op.getTileShape()[dim]; place += emitter.crew.lanes)
    spread.push_back(read(start, Int(builder, emitter.lane) + place));
  return spread;
}

/// For a loop that walks the list. A read takes about as long as a step, so the warp holds the rows
/// of two steps, and has those of the next two on their way.
SmallVector<Int> KernelEmitter::RowLookup::readAhead(scf::ForOp loop) {
  int64_t extent = op.getTileShape()[dim];
  int64_t perStep = llvm::divideCeilSigned(extent, emitter.crew.lanes);
  OpBuilder::InsertPoint access = builder.saveInsertionPoint();
  builder.setInsertionPoint(loop);
  // Where two of those steps start. None starts at -1.
  Value secondHeld = emitter.variable(first.like(-1)),
        firstComing = emitter.variable(first.like(-1));
  SmallVector<Value> held, coming;
  for (SmallVector<Value> *registers : {&held, &coming})
    for (int64_t i = 0; i < 2 * perStep; ++i)
      registers->push_back(emitter.variable(emitter.i32(0)));

  auto request = [&](Int start) {
    SmallVector<Int> both = readSpread(start);
    both.append(readSpread(start + extent));
    for (auto [variable, value] : llvm::zip_equal(coming, both))
      emitter.store(variable, value);
    emitter.store(firstComing, start);
  };
  builder.setInsertionPointAfterValue(first);
  Int isSecond = first.equals(emitter.load(secondHeld));
  emitter.when(!isSecond, [&] {
    emitter.when(!first.equals(emitter.load(firstComing)), [&] { request(first); });
    for (auto [to, from] : llvm::zip_equal(held, coming))
      emitter.store(to, emitter.load(from));
    emitter.store(secondHeld, first + extent);
  });
  // In the branch above, ptxas would read first and then wait in order to move the values.
  builder.restoreInsertionPoint(access);
  emitter.when(!isSecond, [&] { request(first + 2 * extent); });

  SmallVector<Int> spread;
  for (int64_t i = 0; i < perStep; ++i)
    spread.push_back(
        checked(isSecond.select(emitter.load(held[perStep + i]), emitter.load(held[i])),
                Int(builder, emitter.lane) + i * emitter.crew.lanes));
  return spread;
}

void KernelEmitter::RowLookup::distribute(ArrayRef<Int> spread) {
  int lanes = emitter.crew.lanes, reach = 0;
  for (Factor factor : llvm::concat<const Factor>(layout.lanes, layout.warps))
    reach += factor.dim == dim ? (factor.size - 1) * factor.step : 0;
  for (auto &[step, row] : rows) {
    Int place = emitter.threadPosition(layout)[dim] + step;
    row = emitter.shuffle(spread[step / lanes], place % lanes);
    for (int i = step / lanes + 1; i <= (step + reach) / lanes; ++i)
      row = (place >= int64_t{i} * lanes)
                .select(emitter.shuffle(spread[i], place % lanes), Int(builder, row));
  }
}
