// The convert-linalg-to-tile pass, and its work on tensors. Upstream's fusion first gathers each
// elementwise chain in one body, where a SiLU or a widening is plain to see however it was spelled.

#include "GatherElementwise.h"
#include "Product.h"
#include "Raise.h"
#include "tile/Conversion/HostPasses.h"
#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CONVERTLINALGTOTILE
#include "tile/Conversion/HostPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static Value yielded(linalg::LinalgOp op) { return op.getBlock()->getTerminator()->getOperand(0); }

/// Looks through the ops that only transpose and broadcast, and with `widening` those that widen.
static Indexed findSource(Indexed operand, bool widening) {
  while (auto producer = operand.value.getDefiningOp<linalg::GenericOp>()) {
    if (producer.getNumDpsInputs() != 1 || !isFusibleElementwise(producer))
      break;
    std::optional<Indexed> source = getIndexed(producer, producer.getDpsInputOperand(0));
    Value element = yielded(producer);
    if (auto extension = element.getDefiningOp<arith::ExtFOp>();
        extension && widening && isComputeFloat(extension.getIn().getType()))
      element = extension.getIn();
    if (!source || !isa<TensorType>(source->value.getType()) ||
        element != producer.getBlock()->getArgument(0))
      break;
    for (unsigned &loop : source->loops)
      loop = operand.loops[loop];
    operand = *source;
  }
  return operand;
}

static bool isZero(Value tensor) {
  if (auto splat = tensor.getDefiningOp<tensor::SplatOp>())
    return matchPattern(splat.getInput(), m_AnyZeroFloat());
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return matchPattern(fill.getInputs()[0], m_AnyZeroFloat());
  auto generic = tensor.getDefiningOp<linalg::GenericOp>();
  return matchPattern(generic && generic.getNumResults() == 1 && generic.isAllParallelLoops()
                          ? yielded(generic)
                          : tensor,
                      m_AnyZeroFloat());
}

namespace {

class TensorRaiser {
public:
  explicit TensorRaiser(func::FuncOp function)
      : builder(function.getLoc(), function.getContext()) {}

  /// Ops must be offered in order. Returns whether `op` was a product or held a SiLU.
  bool visit(linalg::LinalgOp op) {
    builder.setLoc(op.getLoc());
    builder.setInsertionPoint(op);
    if (std::optional<Contraction> product = Contraction::match(op)) {
      raise(op, *product);
      return true;
    }
    auto generic = dyn_cast<linalg::GenericOp>(*op);
    if (!generic || !isFusibleElementwise(op))
      return false;
    bool found = raiseSilus(*op.getBlock());
    flatten(generic);
    return found;
  }

private:
  /// The matrix that a tensor of higher rank is a reshape of, in a product's epilogue.
  struct Flat {
    Value matrix, ends;
    Grouping grouping;
  };

  using Body = function_ref<Value(OpBuilder &, ValueRange elements)>;

  linalg::GenericOp map(ArrayRef<Indexed> inputs, ArrayRef<OpFoldResult> sizes, Type element,
                        Body body) {
    SmallVector<Value> values;
    SmallVector<AffineMap> maps;
    for (const Indexed &input : inputs) {
      values.push_back(input.value);
      maps.push_back(
          AffineMap::getMultiDimMapWithTargets(sizes.size(), input.loops, builder.getContext()));
    }
    maps.push_back(builder.getMultiDimIdentityMap(sizes.size()));
    Value init = tensor::EmptyOp::create(builder, sizes, element);
    SmallVector<utils::IteratorType> loops(sizes.size(), utils::IteratorType::parallel);
    return linalg::GenericOp::create(
        builder, init.getType(), values, init, maps, loops,
        [&](OpBuilder &nested, Location location, ValueRange elements) {
          linalg::YieldOp::create(nested, location, body(nested, elements));
        });
  }

  /// The operand with the `wanted` loops and element type, which may take a copy.
  Value arrange(Indexed operand, ArrayRef<unsigned> wanted, Type element,
                ArrayRef<OpFoldResult> loopSizes) {
    bool widens = getElementTypeOrSelf(operand.value) != element;
    if (llvm::equal(operand.loops, wanted) && !widens)
      return operand.value;
    for (unsigned &loop : operand.loops)
      loop = llvm::find(wanted, loop) - wanted.begin();
    auto sizes = llvm::map_to_vector(wanted, [&](unsigned loop) { return loopSizes[loop]; });
    if (!widens && operand.loops.size() == wanted.size()) {
      auto order = invertPermutationVector(llvm::to_vector_of<int64_t>(operand.loops));
      Value init = tensor::EmptyOp::create(
          builder, applyPermutation(getSizes(builder, operand.value), order), element);
      return linalg::TransposeOp::create(builder, operand.value, init, order)->getResult(0);
    }
    return map(operand, sizes, element,
               [&](OpBuilder &nested, ValueRange elements) -> Value {
                 return widens
                            ? arith::ExtFOp::create(nested, builder.getLoc(), element, elements[0])
                            : elements[0];
               })
        .getResult(0);
  }

  /// `mergeLeading`, but for a reshaped matrix the matrix itself.
  Value merge(Value tensor, unsigned count) {
    auto known = flats.find(tensor);
    return known != flats.end() && count == known->second.grouping.column()
               ? known->second.matrix
               : mergeLeading(builder, tensor, count);
  }

  SmallVector<OpFoldResult> flattenSizes(ArrayRef<OpFoldResult> sizes) {
    return {sizes.size() == 2 ? sizes.front() : multiplySizes(builder, sizes.drop_back()),
            sizes.back()};
  }

  Value expand(const Flat &flat, ArrayRef<OpFoldResult> sizes) {
    if (flat.grouping.rank == 2)
      return flat.matrix;
    int64_t column = flat.grouping.column();
    Value result = tensor::ExpandShapeOp::create(
        builder,
        RankedTensorType::get(decomposeMixedValues(sizes).first, getElementTypeOrSelf(flat.matrix)),
        flat.matrix,
        ArrayRef<ReassociationIndices>{llvm::to_vector<2>(llvm::seq(column)), {column}}, sizes);
    flats[result] = flat;
    return result;
  }

  void raise(linalg::LinalgOp op, Contraction product) {
    Value init = op.getDpsInits()[0];
    SmallVector<OpFoldResult> sizes = getSizes(builder, init), loopSizes = sizes;
    const Loops &lhsLoops = product.lhs.loops;
    loopSizes.push_back(getSizes(
        builder,
        product.lhs.value)[llvm::find(lhsLoops, product.grouping().depth()) - lhsLoops.begin()]);

    product.lhs = findSource(product.lhs, /*widening=*/true);
    product.weights = findSource(product.weights, /*widening=*/true);
    Type element = getElementTypeOrSelf(product.lhs.value);
    if (element != getElementTypeOrSelf(product.weights.value))
      element = builder.getF32Type();
    Grouping grouping = product.grouping();
    Value lhs = arrange(product.lhs, product.wantedLhsLoops(), element, loopSizes);
    Value weights = arrange(product.weights, product.wantedWeightsLoops(), element, loopSizes);
    Value ends = createEnds(builder, lhs, grouping);
    lhs = merge(lhs, grouping.column());
    weights = merge(weights, grouping.groupLoops);
    auto type = RankedTensorType::get(decomposeMixedValues(flattenSizes(sizes)).first,
                                      builder.getF32Type());
    SmallVector<NamedAttribute> attributes;
    if (product.transposesWeights())
      attributes.emplace_back("transpose_b", builder.getUnitAttr());
    Value matrix = GroupedGemmOp::create(builder, type, ValueRange{lhs, weights, ends}, attributes);
    Value sums = expand({matrix, ends, grouping}, sizes);

    Type rounded = getElementTypeOrSelf(init);
    bool adds = !isZero(init);
    if (!adds && rounded.isF32())
      return op->replaceAllUsesWith(ValueRange(sums));
    Loops all = llvm::to_vector_of<unsigned>(llvm::seq(grouping.rank));
    SmallVector<Indexed> inputs{{sums, all}};
    if (adds)
      inputs.push_back({init, all});
    linalg::GenericOp finish =
        map(inputs, sizes, rounded, [&](OpBuilder &nested, ValueRange elements) {
          return finishSum(nested, op.getLoc(), elements[0], adds ? elements[1] : Value(), rounded);
        });
    op->replaceAllUsesWith(finish);
    flatten(finish);
  }

  /// An input of an epilogue, as a matrix or a vector along its rows or columns.
  Indexed flattenInput(const Indexed &input, const Flat &flat, OpFoldResult rows) {
    Loops dims = *flat.grouping.flatten(input.loops);
    Value value = input.value;
    if (!dims.empty())
      value = merge(value, input.loops.size() - dims.size() + 1);
    if (!dims.empty() && dims.front() == FusedGemmOp::kGroup) {
      SmallVector<OpFoldResult> sizes = getSizes(builder, value);
      sizes[0] = rows;
      auto type =
          RankedTensorType::get(decomposeMixedValues(sizes).first, getElementTypeOrSelf(value));
      value = ExpandGroupsOp::create(builder, type, value, flat.ends, dyn_cast<Value>(rows));
    }
    for (unsigned &dim : dims)
      dim = dim == FusedGemmOp::kColumn;
    return {value, dims};
  }

  /// Rewrites a consumer of a batched product on matrices, which is where `tile-fuse` joins the
  /// two.
  void flatten(linalg::GenericOp op) {
    SmallVector<Indexed> inputs;
    std::optional<Flat> flat;
    for (OpOperand *operand : op.getDpsInputOperands()) {
      std::optional<Indexed> input = getIndexed(op, operand);
      if (!input)
        return;
      inputs.push_back(findSource(*input, /*widening=*/false));
      if (flats.contains(inputs.back().value) &&
          llvm::equal(inputs.back().loops, llvm::seq(op.getNumLoops())))
        flat = flats[inputs.back().value];
    }
    if (!flat || op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) ||
        !llvm::all_of(inputs, [&](Indexed &input) {
          return flat->grouping.flatten(input.loops).has_value();
        }))
      return;

    SmallVector<OpFoldResult> sizes = getSizes(builder, op.getOutputs()[0]),
                              matrixSizes = flattenSizes(sizes);
    for (Indexed &input : inputs)
      input = flattenInput(input, *flat, matrixSizes[0]);
    auto copyBody = [&](OpBuilder &nested, ValueRange elements) {
      IRMapping mapping;
      mapping.map(op.getBody()->getArguments(), elements);
      for (Operation &scalar : op.getBody()->without_terminator())
        nested.clone(scalar, mapping);
      return mapping.lookupOrDefault(yielded(op));
    };
    flat->matrix = map(inputs, matrixSizes, yielded(op).getType(), copyBody).getResult(0);
    op.getResult(0).replaceAllUsesWith(expand(*flat, sizes));
  }

  ImplicitLocOpBuilder builder;
  DenseMap<Value, Flat> flats;
};

} // namespace

static bool isProduct(Operation &op) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  return linalgOp && linalgOp.hasPureTensorSemantics() && Contraction::match(linalgOp);
}

static bool isTileOp(Operation &op) { return isa_and_present<TileDialect>(op.getDialect()); }

/// Whether `tile-fuse` takes `op` once the products are raised.
static bool isFusible(Operation &op) {
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return linalgOp.hasPureTensorSemantics() && (isFusibleElementwise(linalgOp) || isProduct(op));
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return !isa<ShapedType>(constant.getType()) || isa<SplatElementsAttr>(constant.getValue());
  return isa_and_present<arith::ArithDialect, math::MathDialect>(op.getDialect()) ||
         isa<affine::AffineApplyOp, cf::AssertOp, func::ReturnOp, tensor::CastOp,
             tensor::CollapseShapeOp, tensor::DimOp, tensor::EmptyOp, tensor::ExpandShapeOp,
             tensor::ExtractOp, tensor::ExtractSliceOp, tensor::SplatOp>(op);
}

static bool mayBeRaised(func::FuncOp function) {
  FunctionType type = function.getFunctionType();
  if (!function.getBody().hasOneBlock() || type.getNumResults() == 0 ||
      !llvm::all_of(llvm::concat<const Type>(type.getInputs(), type.getResults()),
                    llvm::IsaPred<RankedTensorType>))
    return false;
  Block &body = function.front();
  return (llvm::any_of(body, isTileOp) || llvm::all_of(body, isFusible)) &&
         (llvm::any_of(body, isProduct) ||
          body.walk([](math::ExpOp) { return WalkResult::interrupt(); }).wasInterrupted());
}

/// Works on a copy, so that a function in which nothing is found stays exactly as it was.
static void raiseTensors(func::FuncOp function) {
  OwningOpRef<func::FuncOp> copy = function.clone();
  tile_detail::gatherElementwiseOps(*copy);
  TensorRaiser raiser(*copy);
  bool found = false;
  for (linalg::LinalgOp op : llvm::to_vector(copy->getOps<linalg::LinalgOp>()))
    found |= op.hasPureTensorSemantics() && raiser.visit(op);
  if (!found)
    return;
  tile_detail::resolveSizes(*copy);
  // Two products share a kernel only if their lhs and their ends are the same values.
  IRRewriter rewriter(function);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, *copy);
  function.getBody().takeBody(copy->getBody());
}

namespace {

struct ConvertLinalgToTile : tile::impl::ConvertLinalgToTileBase<ConvertLinalgToTile> {
  void runOnOperation() override {
    SymbolTableCollection symbolTables;
    SymbolUserMap users(symbolTables, getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (mayBeRaised(function) && users.useEmpty(function))
        raiseTensors(function);
      else
        raiseMemRefs(function);
    }
  }
};

} // namespace
