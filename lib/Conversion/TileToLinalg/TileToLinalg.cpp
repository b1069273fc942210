// The meaning of the tensor-level ops, written to be obviously right.

#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Transforms/TensorPasses.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CONVERTTILETOLINALG
#include "tile/Transforms/TensorPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Builds the upstream ops that replace one tile op.
class Expander : public ImplicitLocOpBuilder {
public:
  explicit Expander(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Value expand(SiluOp op);
  Value expand(EpilogueShuffleOp op);
  Value expand(GroupedGemmOp op);
  Value expand(ExpandGroupsOp op);
  Value expand(EqualEndsOp op);
  Value expand(ElementwiseOp op);
  Value expand(FusedGemmOp op);

private:
  using ScalarFn = function_ref<Value(ValueRange elements)>;
  /// Maps a group's rows of the old result to the same rows of the new one.
  using GroupFn = function_ref<Value(Value group, Value begin, Value oldRows)>;

  Value index(int64_t value) { return arith::ConstantIndexOp::create(*this, value); }
  OpFoldResult size(Value tensor, int64_t dim) {
    return tensor::getMixedSize(*this, getLoc(), tensor, dim);
  }
  Value toValue(OpFoldResult size) {
    return getValueOrCreateConstantIndexOp(*this, getLoc(), size);
  }
  Value zero(Type type) { return arith::ConstantOp::create(*this, getZeroAttr(type)); }
  AffineMap matrixMap(bool transposed) {
    return transposed ? AffineMap::getPermutationMap(ArrayRef<unsigned>{1, 0}, getContext())
                      : getMultiDimIdentityMap(2);
  }

  Value empty(ShapedType type, ArrayRef<OpFoldResult> sizes);
  Value fill(Value scalar, Value init);
  Value map(ValueRange inputs, ArrayRef<AffineMap> maps, Value init, ScalarFn scalarFn);
  Value inlineBody(Block &body, ValueRange arguments);
  Value convert(Value scalar, Type type);
  Value convertMatrix(Value matrix, bool transpose, Type elementType);
  Value scalarSilu(Value x);

  Value sliceRows(Value tensor, Value begin, OpFoldResult count);
  Value updateGroups(Value ends, Value init, GroupFn groupFn);
  Value multiply(Value lhs, Value weights, Value ends, bool transposeB);
  Value findGroups(Value ends, OpFoldResult rows);
  Value readByGroup(Value values, ValueRange indices, Value group);
  Value castTo(Type type, Value tensor) { return createOrFold<tensor::CastOp>(type, tensor); }
};

struct ConvertTileToLinalg : tile::impl::ConvertTileToLinalgBase<ConvertTileToLinalg> {
  void runOnOperation() override;
};

} // namespace

//===----------------------------------------------------------------------===//
// Elementwise building blocks
//===----------------------------------------------------------------------===//

Value Expander::empty(ShapedType type, ArrayRef<OpFoldResult> sizes) {
  SmallVector<Value> dynamicSizes;
  for (auto [dim, dimSize] : llvm::enumerate(sizes))
    if (type.isDynamicDim(dim))
      dynamicSizes.push_back(toValue(dimSize));
  return tensor::EmptyOp::create(*this, type, dynamicSizes);
}

Value Expander::fill(Value scalar, Value init) {
  return linalg::FillOp::create(*this, scalar, init).getResult(0);
}

/// `maps` has one map for each input, and then that of `init`.
Value Expander::map(ValueRange inputs, ArrayRef<AffineMap> maps, Value init, ScalarFn scalarFn) {
  SmallVector<utils::IteratorType> iterators(maps.back().getNumDims(),
                                             utils::IteratorType::parallel);
  auto buildBody = [&](OpBuilder &nested, Location, ValueRange elements) {
    InsertionGuard guard(*this);
    setInsertionPointToEnd(nested.getBlock());
    linalg::YieldOp::create(*this, scalarFn(elements.drop_back()));
  };
  return linalg::GenericOp::create(*this, init.getType(), inputs, init, maps, iterators, buildBody)
      .getResult(0);
}

Value Expander::inlineBody(Block &body, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : body.without_terminator())
    clone(op, mapping);
  return mapping.lookup(body.getTerminator()->getOperand(0));
}

Value Expander::convert(Value scalar, Type type) {
  if (scalar.getType() == type)
    return scalar;
  if (!scalar.getType().isF32())
    scalar = arith::ExtFOp::create(*this, getF32Type(), scalar);
  return type.isF32() ? scalar : arith::TruncFOp::create(*this, type, scalar);
}

Value Expander::convertMatrix(Value matrix, bool transpose, Type elementType) {
  Value init = tensor::EmptyOp::create(
      *this, {size(matrix, transpose ? 1 : 0), size(matrix, transpose ? 0 : 1)}, elementType);
  return map(matrix, {matrixMap(transpose), matrixMap(false)}, init,
             [&](ValueRange elements) { return convert(elements[0], elementType); });
}

Value Expander::scalarSilu(Value x) {
  auto constant = [&](float value) {
    return arith::ConstantOp::create(*this, getF32FloatAttr(value));
  };
  Value wide = convert(x, getF32Type());
  Value exponential = math::ExpOp::create(*this, arith::NegFOp::create(*this, wide));
  Value quotient =
      arith::DivFOp::create(*this, wide, arith::AddFOp::create(*this, exponential, constant(1)));
  // The formula gives NaN at -inf, where its limit is zero.
  Value isLowest = arith::CmpFOp::create(*this, arith::CmpFPredicate::OEQ, wide,
                                         constant(-std::numeric_limits<float>::infinity()));
  return convert(arith::SelectOp::create(*this, isLowest, constant(-0.0F), quotient), x.getType());
}

//===----------------------------------------------------------------------===//
// Groups
//===----------------------------------------------------------------------===//

Value Expander::sliceRows(Value tensor, Value begin, OpFoldResult count) {
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(*this, getLoc(), tensor);
  SmallVector<OpFoldResult> offsets(sizes.size(), index(0));
  SmallVector<OpFoldResult> strides(sizes.size(), getIndexAttr(1));
  offsets[0] = begin;
  sizes[0] = count;
  return tensor::ExtractSliceOp::create(*this, tensor, offsets, sizes, strides);
}

/// Rewrites the rows of `init` group by group. Empty groups are skipped.
Value Expander::updateGroups(Value ends, Value init, GroupFn groupFn) {
  Value rows = toValue(size(init, 0));
  Value first = index(0);
  Value groups = toValue(size(ends, 0));
  auto loop = scf::ForOp::create(*this, first, groups, index(1), ValueRange{init, first});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBody());
  Value group = loop.getInductionVar();
  Value result = loop.getRegionIterArg(0);
  Value begin = loop.getRegionIterArg(1);
  Value end = arith::IndexCastOp::create(*this, getIndexType(),
                                         tensor::ExtractOp::create(*this, ends, group));
  using Predicate = arith::CmpIPredicate;
  cf::AssertOp::create(*this, arith::CmpIOp::create(*this, Predicate::sle, begin, end),
                       "expected group ends that are not negative and do not decrease");
  cf::AssertOp::create(*this, arith::CmpIOp::create(*this, Predicate::sle, end, rows),
                       "expected group ends that do not exceed the number of rows");

  auto ifRows = scf::IfOp::create(*this, init.getType(),
                                  arith::CmpIOp::create(*this, Predicate::slt, begin, end),
                                  /*withElseRegion=*/true);
  scf::YieldOp::create(*this, ValueRange{ifRows.getResult(0), end});

  setInsertionPointToEnd(ifRows.elseBlock());
  scf::YieldOp::create(*this, result);

  setInsertionPointToEnd(ifRows.thenBlock());
  Value count = arith::SubIOp::create(*this, end, begin);
  auto oldRows = sliceRows(result, begin, count).getDefiningOp<tensor::ExtractSliceOp>();
  Value updated = tensor::InsertSliceOp::create(*this, groupFn(group, begin, oldRows), result,
                                                oldRows.getMixedOffsets(), oldRows.getMixedSizes(),
                                                oldRows.getMixedStrides());
  scf::YieldOp::create(*this, updated);
  return loop.getResult(0);
}

Value Expander::multiply(Value lhs, Value weights, Value ends, bool transposeB) {
  Type f32 = getF32Type();
  Value init =
      tensor::EmptyOp::create(*this, {size(lhs, 0), size(weights, transposeB ? 1 : 2)}, f32);
  Value groups = toValue(size(weights, 0));
  cf::AssertOp::create(
      *this, arith::CmpIOp::create(*this, arith::CmpIPredicate::eq, groups, toValue(size(ends, 0))),
      "expected as many group ends as matrices of weights");

  Value wideLhs = convertMatrix(lhs, /*transpose=*/false, f32);
  return updateGroups(ends, fill(zero(f32), init), [&](Value group, Value begin, Value sums) {
    Value matrix =
        tensor::CollapseShapeOp::create(*this, sliceRows(weights, group, getIndexAttr(1)),
                                        ArrayRef<ReassociationIndices>{{0, 1}, {2}});
    Value rows = sliceRows(wideLhs, begin, size(sums, 0));
    return linalg::MatmulOp::create(*this, ValueRange{rows, convertMatrix(matrix, transposeB, f32)},
                                    sums)
        .getResult(0);
  });
}

/// The group of each row, or -1 past the last end.
Value Expander::findGroups(Value ends, OpFoldResult rows) {
  Value init = tensor::EmptyOp::create(*this, ArrayRef{rows}, getIndexType());
  return updateGroups(ends, fill(index(-1), init),
                      [&](Value group, Value, Value oldRows) { return fill(group, oldRows); });
}

/// `values[indices]`, or zero in a row that has no group.
Value Expander::readByGroup(Value values, ValueRange indices, Value group) {
  Type type = getElementTypeOrSelf(values);
  auto ifGrouped = scf::IfOp::create(
      *this, type, arith::CmpIOp::create(*this, arith::CmpIPredicate::sge, group, index(0)),
      /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(ifGrouped.thenBlock());
  scf::YieldOp::create(*this, tensor::ExtractOp::create(*this, values, indices).getResult());
  setInsertionPointToEnd(ifGrouped.elseBlock());
  scf::YieldOp::create(*this, zero(type));
  return ifGrouped.getResult(0);
}

//===----------------------------------------------------------------------===//
// The ops
//===----------------------------------------------------------------------===//

Value Expander::expand(SiluOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!type)
    return scalarSilu(op.getInput());
  AffineMap identity = getMultiDimIdentityMap(type.getRank());
  Value init = empty(type, tensor::getMixedSizes(*this, getLoc(), op.getInput()));
  return map(op.getInput(), {identity, identity}, init,
             [&](ValueRange elements) { return scalarSilu(elements[0]); });
}

Value Expander::expand(EpilogueShuffleOp op) {
  return castTo(op.getType(),
                convertMatrix(op.getInput(), op.getTranspose(), op.getType().getElementType()));
}

Value Expander::expand(GroupedGemmOp op) {
  return castTo(op.getType(),
                multiply(op.getLhs(), op.getWeights(), op.getEnds(), op.getTransposeB()));
}

Value Expander::expand(ExpandGroupsOp op) {
  RankedTensorType type = op.getType();
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(*this, getLoc(), op.getValues());
  sizes[0] = op.getRows() ? OpFoldResult(op.getRows()) : getIndexAttr(type.getDimSize(0));
  AffineMap identity = getMultiDimIdentityMap(type.getRank());
  Value groups = findGroups(op.getEnds(), sizes[0]);
  return map(groups, {identity.getMajorSubMap(1), identity}, empty(type, sizes),
             [&](ValueRange elements) {
               SmallVector<Value> indices = {elements[0]};
               if (type.getRank() == 2)
                 indices.push_back(linalg::IndexOp::create(*this, 1));
               return readByGroup(op.getValues(), indices, elements[0]);
             });
}

Value Expander::expand(EqualEndsOp op) {
  Value init = empty(op.getType(), {op.getGroups()});
  return map({}, {getMultiDimIdentityMap(1)}, init, [&](ValueRange) {
    Value count = arith::AddIOp::create(*this, linalg::IndexOp::create(*this, 0), index(1));
    return arith::IndexCastOp::create(*this, getI64Type(),
                                      arith::MulIOp::create(*this, count, op.getRows()));
  });
}

Value Expander::expand(ElementwiseOp op) {
  return map(op.getInputs(), op.getOperandMaps(), op.getInit(),
             [&](ValueRange elements) { return inlineBody(*op.getBody(), elements); });
}

Value Expander::expand(FusedGemmOp op) {
  // The loops run over (row, column), and read each row's group and then the products.
  SmallVector<Value> operands = {findGroups(op.getEnds(), size(op.getLhs(), 0))};
  SmallVector<AffineMap> maps = {matrixMap(false).getMajorSubMap(1)};
  for (Value weights : op.getWeights()) {
    operands.push_back(multiply(op.getLhs(), weights, op.getEnds(), op.getTransposeB()));
    maps.push_back(matrixMap(false));
  }
  maps.push_back(matrixMap(op.getTranspose()));

  return map(operands, maps, op.getInit(), [&](ValueRange elements) {
    Value group = elements.front();
    Value row = linalg::IndexOp::create(*this, 0);
    Value column = linalg::IndexOp::create(*this, 1);
    std::array position = {group, row, column};
    SmallVector<Value> arguments = elements.drop_front();
    for (auto [number, input] : llvm::enumerate(op.getInputs())) {
      AffineMap inputMap = op.getInputMap(number);
      SmallVector<Value> indices;
      for (unsigned dim : llvm::seq(inputMap.getNumResults()))
        indices.push_back(position[inputMap.getDimPosition(dim)]);
      arguments.push_back(inputMap.isFunctionOfDim(FusedGemmOp::kGroup)
                              ? readByGroup(input, indices, group)
                              : tensor::ExtractOp::create(*this, input, indices));
    }
    return inlineBody(*op.getBody(), arguments);
  });
}

void ConvertTileToLinalg::runOnOperation() {
  // In post-order, a body has lost its scalar SiLUs by the time it is copied.
  getOperation()->walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<SiluOp, EpilogueShuffleOp, GroupedGemmOp, ExpandGroupsOp, EqualEndsOp, ElementwiseOp,
              FusedGemmOp>([&](auto tileOp) {
          if (op->getNumResults() == 0 || isa<MemRefType>(op->getResultTypes()[0])) {
            op->emitOpError("cannot be converted to linalg: expected tensors, but found "
                            "memrefs; run this pass before --tile-bufferize");
            return signalPassFailure();
          }
          op->getResult(0).replaceAllUsesWith(Expander(op).expand(tileOp));
          op->erase();
        });
  });
}
