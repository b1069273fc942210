#include "RowLookup.h"

#include "ReadAhead.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tile;

KernelEmitter::RowLookup::RowLookup(KernelEmitter &emitter, GlobalAccess op,
                                    const RegisterLayout &layout)
    : emitter(emitter), builder(emitter.builder), op(op), layout(layout),
      dim(op.getDims()[kRow] == 0 ? kRow : kColumn), last(builder, nullptr), following(last) {
  auto changesRow = [&](Factor factor) { return factor.dim == dim && factor.step != 0; };
  llvm::copy_if(layout.registers, std::back_inserter(steps), changesRow);
  // ptxas would wait for each of many reads before it starts the next, unless they feed shuffles.
  if (count(steps) > 2)
    sharers = count(ArrayRef(layout.lanes).take_until(changesRow));

  Block *block = builder.getInsertionBlock();
  auto loop = dyn_cast_or_null<scf::ForOp>(block->getParentOp());
  auto changesInLoop = [&](Value value) {
    return value && emitter.scalars.lookupOrDefault(value).getParentBlock() == block;
  };
  OpBuilder::InsertPoint access = builder.saveInsertionPoint();
  bool walks = loop && changesInLoop(op.getIndices().front());
  if (walks || (loop && !changesInLoop(op.getEnd(dim))))
    builder.setInsertionPoint(loop);
  // Otherwise all that follows from the lane's number is computed once, and fills the registers.
  llvm::SaveAndRestore sameLane(emitter.lane);
  if (sharers > 1)
    emitter.renameLane();
  for (int index = 0; index < count(steps); index += sharers)
    shares.push_back(placeOf(Int(builder, emitter.lane) % sharers + index));
  Int first = emitter.scalar(op.getIndices().front());
  last = emitter.size(op.getGather(), 0).toI32() - 1;
  if (walks)
    builder.setInsertionPointAfterValue(first);
  following = last - first.toI32();
  distribute(walks ? readAhead(loop, access) : readShares(following));
  builder.restoreInsertionPoint(access);
}

Int KernelEmitter::RowLookup::placeOf(Int index) {
  Int place = emitter.threadPosition(layout)[dim];
  for (Factor factor : steps) {
    place = place + index % factor.size * factor.step;
    index = index / factor.size;
  }
  return place;
}

Int KernelEmitter::RowLookup::offsetOf(Int row, Int place) {
  Int inside = (row >= 0) & (row < emitter.size(op.getMemref(), 0).toI32());
  std::optional<Int> limit = emitter.limit(op, dim);
  if (limit)
    inside = inside & (op.getEnd(dim) ? place < *limit : place <= following);
  int64_t bytes = bytesOf(op.getMemref().getType().getElementType());
  // A wide product stalls the matrix unit. The select also keeps ptxas from redoing it at each use.
  return inside.select(row.toIndex() * (emitter.stride(op.getMemref(), 0) * bytes), -bytes);
}

SmallVector<Int> KernelEmitter::RowLookup::readShares(Int left) {
  // Clamping keeps the loads unconditional. Where there are tiles, there is a row to clamp to.
  Int any = op->getParentOfType<ForTilesOp>() ? emitter.always() : last >= 0;
  return llvm::map_to_vector(shares, [&](Int place) {
    return emitter.loadInteger(op.getGather(), {last.toIndex() - (left - place).max(0).toIndex()},
                               any);
  });
}

/// For a loop that walks the list. A read takes about as long as a step, so the warp holds the rows
/// of two steps, and has those of the next two on their way.
SmallVector<Int> KernelEmitter::RowLookup::readAhead(scf::ForOp loop,
                                                     OpBuilder::InsertPoint access) {
  int64_t extent = op.getTileShape()[dim];
  // A pair of steps is known by the `following` of its first.
  ReadAhead pairs(emitter, loop, builder.getI32Type(), 2 * shares.size(), [&](Int left) {
    Registers both;
    for (Int step : {left, left - extent})
      llvm::append_range(both, readShares(step));
    return both;
  });
  Int isSecond = (following + extent).equals(pairs.heldKey());
  Int key = isSecond.select(following + extent, following);
  Registers both = pairs.take(key, key - 2 * extent, access);

  SmallVector<Int> rows;
  for (size_t i = 0; i < shares.size(); ++i)
    rows.push_back(isSecond.select({builder, both[shares.size() + i]}, Int(builder, both[i])));
  return rows;
}

void KernelEmitter::RowLookup::distribute(ArrayRef<Int> rows) {
  constexpr int64_t kWord = int64_t{1} << 32;
  Int neighbours = Int(builder, emitter.lane) / sharers * sharers;
  for (auto [share, row] : llvm::enumerate(rows)) {
    Int own = offsetOf(row, shares[share]);
    int base = static_cast<int>(share) * sharers;
    for (int sharer = 0; sharer < sharers && base + sharer < count(steps); ++sharer) {
      auto fetch = [&](Int word) {
        return emitter.shuffle(word.toI32(), neighbours + sharer).toIndex();
      };
      offsets[locate(steps, base + sharer)[dim]] =
          sharers == 1 ? own : fetch(own / kWord) * kWord | fetch(own);
    }
  }
}
