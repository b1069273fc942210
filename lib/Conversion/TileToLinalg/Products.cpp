// The meaning of groups and of products.

#include "Expander.h"
#include "tile/Dialect/Shapes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tile;
using Values = Expander::Values;

//===----------------------------------------------------------------------===//
// Groups
//===----------------------------------------------------------------------===//

Value Expander::slice(Value tensor, unsigned dim, Value begin, OpFoldResult count) {
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(*this, getLoc(), tensor);
  SmallVector<OpFoldResult> offsets(sizes.size(), index(0));
  SmallVector<OpFoldResult> strides(sizes.size(), getIndexAttr(1));
  offsets[dim] = begin;
  sizes[dim] = count;
  return tensor::ExtractSliceOp::create(*this, tensor, offsets, sizes, strides);
}

Value Expander::updateRows(Value tensor, Value begin, OpFoldResult count,
                           function_ref<Value(Value)> update) {
  auto old = slice(tensor, 0, begin, count).getDefiningOp<tensor::ExtractSliceOp>();
  return tensor::InsertSliceOp::create(*this, update(old), tensor, old.getMixedOffsets(),
                                       old.getMixedSizes(), old.getMixedStrides());
}

/// Empty groups are skipped.
Value Expander::forEachGroup(Value ends, OpFoldResult rows, Value init, GroupFn groupFn) {
  auto step = [&](Value group, ValueRange carried) -> Values {
    Value result = carried[0], begin = carried[1], end = toIndex(at(ends, group));
    cf::AssertOp::create(*this, compare(begin, Predicate::sle, end),
                         "expected group ends that are not negative and do not decrease");
    cf::AssertOp::create(*this, compare(end, Predicate::sle, toValue(rows)),
                         "expected group ends that do not exceed the number of rows");
    auto ifRows = scf::IfOp::create(*this, init.getType(), compare(begin, Predicate::slt, end),
                                    /*withElseRegion=*/true);
    InsertionGuard guard(*this);
    setInsertionPointToEnd(ifRows.thenBlock());
    Value count = arith::SubIOp::create(*this, end, begin);
    scf::YieldOp::create(*this, groupFn(group, begin, count, result));
    setInsertionPointToEnd(ifRows.elseBlock());
    scf::YieldOp::create(*this, result);
    return {ifRows.getResult(0), end};
  };
  Value first = index(0);
  return iterate(first, toValue(size(ends, 0)), {init, first}, step).front();
}

/// The group of each row, or -1 past the last end.
Value Expander::findGroups(Value ends, OpFoldResult rows) {
  Value none = fill(index(-1), empty(rows, getIndexType()));
  return forEachGroup(ends, rows, none, [&](Value group, Value begin, Value count, Value groups) {
    return updateRows(groups, begin, count, [&](Value old) { return fill(group, old); });
  });
}

/// `values[indices]`, or zero in a row that has no group.
Value Expander::readByGroup(Value values, ValueRange indices, Value group) {
  return orZero(compare(group, Predicate::sge, index(0)), getElementTypeOrSelf(values),
                [&] { return at(values, indices); });
}

Values Expander::expand(ExpandGroupsOp op) {
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(*this, getLoc(), op.getValues());
  sizes[0] = op.getRows() ? OpFoldResult(op.getRows()) : getIndexAttr(op.getType().getDimSize(0));
  Value groups = findGroups(op.getEnds(), sizes[0]);
  return {generate(sizes, op.getType().getElementType(), [&](ValueRange position) {
    Values indices = position;
    indices[0] = at(groups, position[0]);
    return readByGroup(op.getValues(), indices, indices[0]);
  })};
}

Values Expander::expand(EqualEndsOp op) {
  OpFoldResult groups =
      op.getGroups() ? OpFoldResult(op.getGroups()) : getIndexAttr(op.getType().getDimSize(0));
  return {generate(groups, getI64Type(), [&](ValueRange position) {
    Value count = arith::AddIOp::create(*this, position[0], index(1));
    return arith::IndexCastOp::create(*this, getI64Type(),
                                      arith::MulIOp::create(*this, count, op.getRows()));
  })};
}

//===----------------------------------------------------------------------===//
// Grouped products
//===----------------------------------------------------------------------===//

Value Expander::getMatrix(Value matrices, Value group) {
  return tensor::CollapseShapeOp::create(*this, slice(matrices, 0, group, getIndexAttr(1)),
                                         ArrayRef<ReassociationIndices>{{0, 1}, {2}});
}

/// `matrix` in f32, times its block scales if it has any.
Value Expander::widen(Value matrix, Value scale, int64_t rowsPerScale) {
  if (!scale)
    return convertMatrix(matrix, /*transpose=*/false, getF32Type());
  return generate({size(matrix, 0), size(matrix, 1)}, getF32Type(), [&](ValueRange position) {
    Value row = arith::DivUIOp::create(*this, position[0], index(rowsPerScale));
    Value column = arith::DivUIOp::create(*this, position[1], index(kScaleBlock));
    Value element = convert(at(matrix, position), getF32Type());
    return arith::MulFOp::create(*this, element, at(scale, {row, column}));
  });
}

Value Expander::multiply(Value lhs, Value weights, Value ends, Value lhsScale, Value weightScale,
                         bool transposeB) {
  expectEqual(size(weights, 0), size(ends, 0),
              "expected as many group ends as matrices of weights");
  Value wideLhs = widen(lhs, lhsScale, /*rowsPerScale=*/1);
  Value zeros =
      fill(f32(0), empty({size(lhs, 0), size(weights, transposeB ? 1 : 2)}, getF32Type()));
  auto addGroup = [&](Value group, Value begin, Value count, Value result) {
    Value matrix = getMatrix(weights, group);
    if (weightScale)
      matrix = widen(matrix, getMatrix(weightScale, group), kScaleBlock);
    Values factors = {slice(wideLhs, 0, begin, count),
                      convertMatrix(matrix, transposeB, getF32Type())};
    return updateRows(result, begin, count, [&](Value sums) {
      return linalg::MatmulOp::create(*this, factors, sums).getResult(0);
    });
  };
  return forEachGroup(ends, size(lhs, 0), zeros, addGroup);
}

Values Expander::expand(GroupedGemmOp op) {
  return {multiply(op.getLhs(), op.getWeights(), op.getEnds(), op.getLhsScale(),
                   op.getWeightScale(), op.getTransposeB())};
}

Values Expander::expand(FusedGemmOp op) {
  Value lhs = gather(op.getLhs(), op.getLhsRows());
  Value lhsScale = op.getLhsScale() ? gather(op.getLhsScale(), op.getLhsRows()) : nullptr;

  // The loops run over (row, column), and read each row's group and then the products.
  Values operands = {findGroups(op.getEnds(), size(lhs, 0))};
  SmallVector<AffineMap> maps = {matrixMap(false).getMajorSubMap(1)};
  for (auto [number, weights] : llvm::enumerate(op.getWeights())) {
    Value weightScale = lhsScale ? op.getWeightScales()[number] : nullptr;
    operands.push_back(
        multiply(lhs, weights, op.getEnds(), lhsScale, weightScale, op.getTransposeB()));
    maps.push_back(matrixMap(false));
  }
  maps.push_back(matrixMap(op.getTranspose()));

  auto computeOutput = [&](Value init, unsigned resultNumber) {
    return map(operands, maps, init, [&](ValueRange elements) {
      Value group = elements.front();
      Value row = linalg::IndexOp::create(*this, 0);
      Value column = linalg::IndexOp::create(*this, 1);
      Values position = {group, row, column};
      Values arguments = elements.drop_front();
      for (auto [number, input] : llvm::enumerate(op.getInputs())) {
        AffineMap inputMap = op.getInputMap(number);
        Values indices = applyPermutationMap<Value>(inputMap, position);
        arguments.push_back(inputMap.isFunctionOfDim(FusedGemmOp::kGroup)
                                ? readByGroup(input, indices, group)
                                : at(input, indices));
      }
      return inlineBody(*op.getBody(), arguments, resultNumber);
    });
  };
  if (op.getInitScale()) {
    Value wide = empty(tensor::getMixedSizes(*this, getLoc(), op.getInit()), getF32Type());
    return quantize(computeOutput(wide, 0), getElementTypeOrSelf(op.getInit()));
  }
  Values outputs;
  for (auto [number, init] : llvm::enumerate(op.getInits()))
    outputs.push_back(computeOutput(init, number));
  return outputs;
}

//===----------------------------------------------------------------------===//
// Products with a result for each group
//===----------------------------------------------------------------------===//

/// Makes the product of `lhs` and `rhs` the matrix of `group`.
Value Expander::setMatrix(Value matrices, Value group, Value lhs, Value rhs) {
  Value zeros = fill(f32(0), empty({size(matrices, 1), size(matrices, 2)}, getF32Type()));
  Values factors = {convertMatrix(lhs, /*transpose=*/false, getF32Type()),
                    convertMatrix(rhs, /*transpose=*/false, getF32Type())};
  Value product = linalg::MatmulOp::create(*this, factors, zeros).getResult(0);
  return updateRows(matrices, group, getIndexAttr(1), [&](Value old) {
    return linalg::BroadcastOp::create(*this, product, old, ArrayRef<int64_t>{0})->getResult(0);
  });
}

Value Expander::multiplyRagged(Value lhs, Value rhs, Value ends) {
  expectEqual(size(lhs, 1), size(rhs, 0), "expected as many columns in lhs as rows in rhs");
  Value zeros = fill(f32(0), empty({size(ends, 0), size(lhs, 0), size(rhs, 1)}, getF32Type()));
  auto setGroup = [&](Value group, Value begin, Value count, Value result) {
    Value columns = slice(lhs, 1, begin, count);
    return setMatrix(result, group, columns, slice(rhs, 0, begin, count));
  };
  return forEachGroup(ends, size(rhs, 0), zeros, setGroup);
}

Value Expander::multiplyBatch(Value lhs, Value rhs) {
  expectEqual(size(lhs, 0), size(rhs, 0), "expected as many matrices in lhs as in rhs");
  Value init = empty({size(lhs, 0), size(lhs, 1), size(rhs, 2)}, getF32Type());
  auto setGroup = [&](Value group, ValueRange result) -> Values {
    Value left = getMatrix(lhs, group);
    return {setMatrix(result.front(), group, left, getMatrix(rhs, group))};
  };
  Value first = index(0);
  return iterate(first, toValue(size(lhs, 0)), init, setGroup).front();
}

Values Expander::expand(RaggedKGemmOp op) {
  return {multiplyRagged(op.getLhs(), op.getRhs(), op.getEnds())};
}

Values Expander::expand(BatchGemmOp op) { return {multiplyBatch(op.getLhs(), op.getRhs())}; }

Values Expander::expand(FusedBatchGemmOp op) {
  auto transpose = [&](Value matrix) {
    return convertMatrix(matrix, /*transpose=*/true, getF32Type());
  };
  Value lhs = op.getLhs(), rhs = gather(op.getRhs(), op.getRhsRows());
  if (op.getLhsRows())
    lhs = transpose(gather(transpose(lhs), op.getLhsRows()));
  Value sums = op.getEnds() ? multiplyRagged(lhs, rhs, op.getEnds()) : multiplyBatch(lhs, rhs);
  return {applyEpilogue(*op.getBody(), sums, op.getInputs(), op.getInputMaps(), op.getInit())};
}
