// The meaning of the tensor-level ops, written to be obviously right.

#ifndef TILE_LIB_CONVERSION_TILETOLINALG_EXPANDER_H
#define TILE_LIB_CONVERSION_TILETOLINALG_EXPANDER_H

#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tile {

/// Builds the upstream ops that replace one tile op.
class Expander : public ImplicitLocOpBuilder {
public:
  using Values = SmallVector<Value>;

  explicit Expander(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  /// Each returns the op's results, in types that may be more or less static.
  Values expand(SiluOp op);
  Values expand(EpilogueShuffleOp op);
  Values expand(QuantizeOp op);
  Values expand(ElementwiseOp op);

  Values expand(GroupedGemmOp op);
  Values expand(RaggedKGemmOp op);
  Values expand(BatchGemmOp op);
  Values expand(ExpandGroupsOp op);
  Values expand(EqualEndsOp op);
  Values expand(FusedGemmOp op);
  Values expand(FusedBatchGemmOp op);

  Values expand(RouteOp op);
  Values expand(GatherRowsOp op);
  Values expand(CombineOp op);
  Values expand(FusedRouteOp op);
  Values expand(FusedCombineOp op);

private:
  using ScalarFn = function_ref<Value(ValueRange elements)>;
  /// Maps the old result to the new one, for the group that has `count` rows from `begin`.
  using GroupFn = function_ref<Value(Value group, Value begin, Value count, Value result)>;
  using Predicate = arith::CmpIPredicate;

  Value index(int64_t value) { return arith::ConstantIndexOp::create(*this, value); }
  Value f32(float value) { return arith::ConstantOp::create(*this, getF32FloatAttr(value)); }
  Value zero(Type type) { return arith::ConstantOp::create(*this, getZeroAttr(type)); }
  Value toIndex(Value integer) {
    return arith::IndexCastOp::create(*this, getIndexType(), integer);
  }
  Value compare(Value a, Predicate predicate, Value b) {
    return arith::CmpIOp::create(*this, predicate, a, b);
  }
  Value at(Value tensor, ValueRange indices) {
    return tensor::ExtractOp::create(*this, tensor, indices);
  }
  OpFoldResult size(Value tensor, int64_t dim) {
    return tensor::getMixedSize(*this, getLoc(), tensor, dim);
  }
  Value toValue(OpFoldResult size) {
    return getValueOrCreateConstantIndexOp(*this, getLoc(), size);
  }
  AffineMap matrixMap(bool transposed) {
    return transposed ? AffineMap::getPermutationMap(ArrayRef<unsigned>{1, 0}, getContext())
                      : getMultiDimIdentityMap(2);
  }

  // Elements.
  Value empty(ArrayRef<OpFoldResult> sizes, Type elementType);
  Value fill(Value scalar, Value init);
  Value map(ValueRange inputs, ArrayRef<AffineMap> maps, Value init, ScalarFn scalarFn);
  /// A tensor whose elements `scalarFn` computes from their indices.
  Value generate(ArrayRef<OpFoldResult> sizes, Type elementType, ScalarFn scalarFn);
  /// Runs `step` for each index from `begin` to `end`, on what the step before has returned.
  Values iterate(Value begin, Value end, ValueRange initial,
                 function_ref<Values(Value index, ValueRange carried)> step);
  /// What `read` gives if `condition` holds, or else zero.
  Value orZero(Value condition, Type type, function_ref<Value()> read);
  void expectEqual(OpFoldResult a, OpFoldResult b, StringRef message);
  Value inlineBody(Block &body, ValueRange arguments, unsigned resultNumber = 0);
  /// The result of a fused op whose body takes an element of `sums` and then those of its inputs.
  Value applyEpilogue(Block &body, Value sums, ValueRange inputs, ArrayAttr inputMaps, Value init);
  Value convert(Value scalar, Type type);
  Value convertMatrix(Value matrix, bool transpose, Type elementType);
  Value scalarSilu(Value x);
  Value countBlocks(OpFoldResult size);
  Values quantize(Value matrix, Type elementType);

  // Products.
  Value slice(Value tensor, unsigned dim, Value begin, OpFoldResult count);
  Value updateRows(Value tensor, Value begin, OpFoldResult count,
                   function_ref<Value(Value)> update);
  Value getMatrix(Value matrices, Value group);
  Value setMatrix(Value matrices, Value group, Value lhs, Value rhs);
  Value forEachGroup(Value ends, OpFoldResult rows, Value init, GroupFn groupFn);
  Value widen(Value matrix, Value scale, int64_t rowsPerScale);
  Value multiply(Value lhs, Value weights, Value ends, Value lhsScale, Value weightScale,
                 bool transposeB);
  Value multiplyRagged(Value lhs, Value rhs, Value ends);
  Value multiplyBatch(Value lhs, Value rhs);
  Value findGroups(Value ends, OpFoldResult rows);
  Value readByGroup(Value values, ValueRange indices, Value group);

  // Routing.
  Values route(Value ids, int64_t numExperts);
  /// `matrix` itself if `rows` is null.
  Value gather(Value matrix, Value rows);
  Value combine(Value values, Value positions, Value weights);
};

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOLINALG_EXPANDER_H
