// The pass, its building blocks, and the meaning of the elementwise ops.

#include "Expander.h"
#include "tile/Dialect/Shapes.h"
#include "tile/Transforms/TensorPasses.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CONVERTTILETOLINALG
#include "tile/Transforms/TensorPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;
using Values = Expander::Values;

/// Keeps the scale of a block of zeros above zero.
static constexpr float kSmallestPeak = 1e-10F;

namespace {

struct ConvertTileToLinalg : tile::impl::ConvertTileToLinalgBase<ConvertTileToLinalg> {
  void runOnOperation() override;
};

} // namespace

//===----------------------------------------------------------------------===//
// Elementwise building blocks
//===----------------------------------------------------------------------===//

Value Expander::empty(ArrayRef<OpFoldResult> sizes, Type elementType) {
  return tensor::EmptyOp::create(*this, sizes, elementType);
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

Value Expander::generate(ArrayRef<OpFoldResult> sizes, Type elementType, ScalarFn scalarFn) {
  return map({}, getMultiDimIdentityMap(sizes.size()), empty(sizes, elementType), [&](ValueRange) {
    Values position;
    for (size_t dim : llvm::seq(sizes.size()))
      position.push_back(linalg::IndexOp::create(*this, dim));
    return scalarFn(position);
  });
}

Values Expander::iterate(Value begin, Value end, ValueRange initial,
                         function_ref<Values(Value, ValueRange)> step) {
  auto buildBody = [&](OpBuilder &nested, Location, Value counter, ValueRange carried) {
    InsertionGuard guard(*this);
    setInsertionPointToEnd(nested.getBlock());
    scf::YieldOp::create(*this, step(counter, carried));
  };
  return scf::ForOp::create(*this, begin, end, index(1), initial, buildBody).getResults();
}

Value Expander::orZero(Value condition, Type type, function_ref<Value()> read) {
  auto choice = scf::IfOp::create(*this, type, condition, /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(choice.thenBlock());
  scf::YieldOp::create(*this, read());
  setInsertionPointToEnd(choice.elseBlock());
  scf::YieldOp::create(*this, zero(type));
  return choice.getResult(0);
}

void Expander::expectEqual(OpFoldResult a, OpFoldResult b, StringRef message) {
  Value first = toValue(a);
  cf::AssertOp::create(*this, compare(first, Predicate::eq, toValue(b)), message);
}

Value Expander::inlineBody(Block &body, ValueRange arguments, unsigned resultNumber) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : body.without_terminator())
    clone(op, mapping);
  return mapping.lookup(body.getTerminator()->getOperand(resultNumber));
}

Value Expander::applyEpilogue(Block &body, Value sums, ValueRange inputs, ArrayAttr inputMaps,
                              Value init) {
  AffineMap identity = getMultiDimIdentityMap(cast<ShapedType>(init.getType()).getRank());
  Values operands = {sums};
  llvm::append_range(operands, inputs);
  SmallVector<AffineMap> maps = {identity};
  llvm::append_range(maps, inputMaps.getAsValueRange<AffineMapAttr>());
  maps.push_back(identity);
  return map(operands, maps, init, [&](ValueRange elements) { return inlineBody(body, elements); });
}

Value Expander::convert(Value scalar, Type type) {
  if (scalar.getType() == type)
    return scalar;
  if (!scalar.getType().isF32())
    scalar = arith::ExtFOp::create(*this, getF32Type(), scalar);
  return type.isF32() ? scalar : arith::TruncFOp::create(*this, type, scalar);
}

Value Expander::convertMatrix(Value matrix, bool transpose, Type elementType) {
  Value init =
      empty({size(matrix, transpose ? 1 : 0), size(matrix, transpose ? 0 : 1)}, elementType);
  return map(matrix, {matrixMap(transpose), matrixMap(false)}, init,
             [&](ValueRange elements) { return convert(elements[0], elementType); });
}

Value Expander::scalarSilu(Value x) {
  Value wide = convert(x, getF32Type());
  Value exponential = math::ExpOp::create(*this, arith::NegFOp::create(*this, wide));
  Value quotient =
      arith::DivFOp::create(*this, wide, arith::AddFOp::create(*this, exponential, f32(1)));
  // The formula gives NaN at -inf, where its limit is zero.
  Value isLowest = arith::CmpFOp::create(*this, arith::CmpFPredicate::OEQ, wide,
                                         f32(-std::numeric_limits<float>::infinity()));
  return convert(arith::SelectOp::create(*this, isLowest, f32(-0.0F), quotient), x.getType());
}

Value Expander::countBlocks(OpFoldResult size) {
  Value elements = toValue(size);
  return arith::CeilDivSIOp::create(*this, elements, index(kScaleBlock));
}

Values Expander::quantize(Value matrix, Type elementType) {
  const llvm::fltSemantics &format = cast<FloatType>(elementType).getFloatSemantics();
  float largest = APFloat::getLargest(format).convertToFloat();
  Value block = index(kScaleBlock), columns = toValue(size(matrix, 1));

  auto computeScale = [&](ValueRange position) -> Value {
    Value begin = arith::MulIOp::create(*this, position[1], block);
    Value end = arith::MinSIOp::create(*this, arith::AddIOp::create(*this, begin, block), columns);
    Values peak =
        iterate(begin, end, f32(kSmallestPeak), [&](Value column, ValueRange soFar) -> Values {
          Value element = convert(at(matrix, {position[0], column}), getF32Type());
          return {
              arith::MaxNumFOp::create(*this, soFar.front(), math::AbsFOp::create(*this, element))};
        });
    return arith::DivFOp::create(*this, peak.front(), f32(largest));
  };
  Value scale = generate({size(matrix, 0), countBlocks(columns)}, getF32Type(), computeScale);

  auto computeValue = [&](ValueRange position) {
    Value blockScale = at(scale, {position[0], arith::DivUIOp::create(*this, position[1], block)});
    Value inverse = arith::DivFOp::create(*this, f32(1), blockScale);
    Value value =
        arith::MulFOp::create(*this, convert(at(matrix, position), getF32Type()), inverse);
    value = arith::MinimumFOp::create(*this, value, f32(largest));
    return convert(arith::MaximumFOp::create(*this, value, f32(-largest)), elementType);
  };
  return {generate({size(matrix, 0), size(matrix, 1)}, elementType, computeValue), scale};
}

//===----------------------------------------------------------------------===//
// The elementwise ops
//===----------------------------------------------------------------------===//

Values Expander::expand(SiluOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!type)
    return {scalarSilu(op.getInput())};
  AffineMap identity = getMultiDimIdentityMap(type.getRank());
  Value init = empty(tensor::getMixedSizes(*this, getLoc(), op.getInput()), type.getElementType());
  return {map(op.getInput(), {identity, identity}, init,
              [&](ValueRange elements) { return scalarSilu(elements[0]); })};
}

Values Expander::expand(EpilogueShuffleOp op) {
  return {convertMatrix(op.getInput(), op.getTranspose(), op.getType().getElementType())};
}

Values Expander::expand(QuantizeOp op) {
  return quantize(op.getInput(), op.getValues().getType().getElementType());
}

Values Expander::expand(ElementwiseOp op) {
  Value init = op.getInit();
  SmallVector<AffineMap> maps = op.getOperandMaps();
  if (op.getInitScale()) {
    init = empty(tensor::getMixedSizes(*this, getLoc(), init), getF32Type());
    maps.pop_back();
  }
  Value output = map(op.getInputs(), maps, init,
                     [&](ValueRange elements) { return inlineBody(*op.getBody(), elements); });
  return op.getInitScale() ? quantize(output, getElementTypeOrSelf(op.getInit())) : Values{output};
}

template <typename TileOp>
static LogicalResult replace(TileOp op) {
  if (op->getNumResults() == 0 || isa<MemRefType>(op->getResultTypes()[0]))
    return op.emitOpError("cannot be converted to linalg: expected tensors, but found memrefs; run "
                          "this pass before --tile-bufferize");
  Expander expander(op);
  for (auto [result, value] : llvm::zip_equal(op->getResults(), expander.expand(op))) {
    if (value.getType() != result.getType())
      value = tensor::CastOp::create(expander, result.getType(), value);
    result.replaceAllUsesWith(value);
  }
  op->erase();
  return success();
}

void ConvertTileToLinalg::runOnOperation() {
  // In post-order, a body has lost its scalar SiLUs by the time it is copied.
  getOperation()->walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<SiluOp, EpilogueShuffleOp, QuantizeOp, ElementwiseOp, GroupedGemmOp, RaggedKGemmOp,
              BatchGemmOp, ExpandGroupsOp, EqualEndsOp, FusedGemmOp, FusedBatchGemmOp, RouteOp,
              GatherRowsOp, CombineOp, FusedRouteOp, FusedCombineOp>([&](auto tileOp) {
          if (failed(replace(tileOp)))
            signalPassFailure();
        });
  });
}
