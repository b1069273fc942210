// The meaning of the ops that move rows between tokens and experts.

#include "Expander.h"

using namespace mlir;
using namespace mlir::tile;
using Values = Expander::Values;

/// A counting sort, in which the skipped slots belong to one more expert.
Values Expander::route(Value ids, int64_t numExperts) {
  Type i32 = getI32Type();
  Value first = index(0), one = index(1), skipped = index(numExperts);
  Value perToken = toValue(size(ids, 1));
  Value numSlots = arith::MulIOp::create(*this, toValue(size(ids, 0)), perToken);
  auto toI32 = [&](Value value) -> Value { return arith::IndexCastOp::create(*this, i32, value); };
  auto getPosition = [&](Value slot) -> Values {
    return {arith::DivUIOp::create(*this, slot, perToken),
            arith::RemUIOp::create(*this, slot, perToken)};
  };
  // As unsigned numbers, negative ids are large.
  auto getExpert = [&](Value slot) -> Value {
    return arith::MinUIOp::create(*this, toIndex(at(ids, getPosition(slot))), skipped);
  };
  auto countSlots = [&](Predicate predicate, Value expert) {
    return iterate(first, numSlots, first,
                   [&](Value slot, ValueRange count) -> Values {
                     Value counts = compare(getExpert(slot), predicate, expert);
                     return {arith::AddIOp::create(
                         *this, count.front(), arith::SelectOp::create(*this, counts, one, first))};
                   })
        .front();
  };

  Value ends = generate({getIndexAttr(numExperts)}, i32, [&](ValueRange expert) {
    return toI32(countSlots(Predicate::ule, expert.front()));
  });
  Value begins = generate({getIndexAttr(numExperts + 1)}, getIndexType(), [&](ValueRange expert) {
    return countSlots(Predicate::ult, expert.front());
  });
  Values initial = {begins, empty(OpFoldResult(numSlots), i32),
                    empty({size(ids, 0), size(ids, 1)}, i32), empty(OpFoldResult(numSlots), i32)};
  Values sorted = iterate(first, numSlots, initial, [&](Value slot, ValueRange tensors) -> Values {
    Value expert = getExpert(slot), place = at(tensors[0], expert);
    Value isSkipped = compare(expert, Predicate::eq, skipped);
    auto set = [&](Value tensor, ValueRange indices, Value value) -> Value {
      Value marked = arith::SelectOp::create(*this, isSkipped, index(-1), value);
      return tensor::InsertOp::create(*this, toI32(marked), tensor, indices);
    };
    Values position = getPosition(slot);
    return {tensor::InsertOp::create(*this, arith::AddIOp::create(*this, place, one), tensors[0],
                                     expert),
            set(tensors[1], place, position[0]), set(tensors[2], position, place),
            set(tensors[3], place, slot)};
  });
  return {sorted[1], ends, sorted[2], sorted[3]};
}

Value Expander::gather(Value matrix, Value rows) {
  if (!rows)
    return matrix;
  Type type = getElementTypeOrSelf(matrix);
  Value numRows = toValue(size(matrix, 0));
  return generate({size(rows, 0), size(matrix, 1)}, type, [&](ValueRange position) {
    Value row = toIndex(at(rows, position[0]));
    return orZero(compare(row, Predicate::ult, numRows), type,
                  [&] { return at(matrix, {row, position[1]}); });
  });
}

Value Expander::combine(Value values, Value positions, Value weights) {
  bool hasSlots = cast<ShapedType>(positions.getType()).getRank() == 2;
  Value first = index(0), perToken = hasSlots ? toValue(size(positions, 1)) : index(1);
  Value numRows = toValue(size(values, 0));
  auto getTerm = [&](ValueRange slot, Value column) {
    Value row = toIndex(at(positions, slot));
    return orZero(compare(row, Predicate::ult, numRows), getF32Type(), [&]() -> Value {
      Value value = convert(at(values, {row, column}), getF32Type());
      if (!weights)
        return value;
      return arith::MulFOp::create(*this, convert(at(weights, slot), getF32Type()), value);
    });
  };
  return generate({size(positions, 0), size(values, 1)}, getF32Type(), [&](ValueRange position) {
    return iterate(first, perToken, f32(0),
                   [&](Value choice, ValueRange sum) -> Values {
                     Values slot = hasSlots ? Values{position[0], choice} : Values{position[0]};
                     return {arith::AddFOp::create(*this, sum.front(), getTerm(slot, position[1]))};
                   })
        .front();
  });
}

Values Expander::expand(RouteOp op) {
  return route(op.getIds(), op.getEnds().getType().getDimSize(0));
}

Values Expander::expand(FusedRouteOp op) {
  return route(op.getIds(), op.getEnds().getType().getDimSize(0));
}

Values Expander::expand(GatherRowsOp op) { return {gather(op.getInput(), op.getRows())}; }

Values Expander::expand(CombineOp op) {
  return {combine(op.getValues(), op.getPositions(), op.getWeights())};
}

Values Expander::expand(FusedCombineOp op) {
  Value sums = combine(op.getValues(), op.getPositions(), op.getWeights());
  return {applyEpilogue(*op.getBody(), sums, op.getInputs(), op.getInputMaps(), op.getInit())};
}
