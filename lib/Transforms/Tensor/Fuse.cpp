// The tile-fuse pass: normalizes a function, plans its kernels, and builds an op for each.

#include "BodyBuilder.h"
#include "FusionPlan.h"
#include "Normalize.h"
#include "Products.h"
#include "TypeSupport.h"
#include "tile/Transforms/TensorPasses.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Verifier.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEFUSE
#include "tile/Transforms/TensorPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Builds the op for one planned kernel, just before the op that it replaces.
class KernelBuilder {
public:
  KernelBuilder(const KernelPlan &plan, HostSizes &sizes)
      : plan(plan), sizes(sizes), output(plan.getOutput()),
        type(cast<RankedTensorType>(output.getType())),
        loc((plan.accumulators.empty() ? output : plan.accumulators.back()->tensor).getLoc()),
        builder(output.getDefiningOp()), body(loc, getNumAccumulators()) {}

  /// Returns a value for each root of the plan, in the order of the program, and then its scale.
  SmallVector<Value> build();

private:
  /// Stands for the group in an access. Grouped kernels have two dimensions at most.
  static constexpr int kGroupDim = 2;

  /// Only `tile.fused_gemm` knows groups, so a kernel that reads by group but multiplies nothing
  /// still has one product, with K = 0.
  unsigned getNumAccumulators() const {
    return std::max<unsigned>(plan.ends ? 1 : 0, plan.accumulators.size());
  }

  SmallVector<Value> buildBody();
  Value createInit(Value tensor);
  Value getScalar(const Element &element);
  Value read(Value tensor, const Access &access);
  Value sliceColumns(GroupedGemmOp op, Value weights, const Axis &columns);
  Axis toBlocks(const Axis &columns);
  Operation *buildGemm(ValueRange inits, Value initScale);
  Operation *buildSum(Operation *sum, Value init);
  Value buildGroupedVector();

  const KernelPlan &plan;
  HostSizes &sizes;
  Value output;
  RankedTensorType type;
  Location loc;
  OpBuilder builder;
  BodyBuilder body;
  DenseMap<const Element *, Value> scalars;
};

struct TileFuse : tile::impl::TileFuseBase<TileFuse> {
  using Base::Base;
  void runOnOperation() override;
};

} // namespace

Value KernelBuilder::read(Value tensor, const Access &access) {
  SmallVector<unsigned> dims;
  for (const Axis &axis : access) {
    if (axis.dim == Axis::kFixed)
      continue;
    if (!plan.ends)
      dims.push_back(axis.dim);
    else if (axis.dim == kGroupDim)
      dims.push_back(FusedGemmOp::kGroup);
    else
      dims.push_back(axis.dim == plan.rowDim ? FusedGemmOp::kRow : FusedGemmOp::kColumn);
  }
  unsigned numDims = plan.ends ? FusedGemmOp::kColumn + 1 : type.getRank();
  return body.read(createSlice(builder, tensor.getLoc(), sizes, tensor, access),
                   AffineMap::getMultiDimMapWithTargets(numDims, dims, builder.getContext()));
}

Value KernelBuilder::getScalar(const Element &element) {
  if (Value known = scalars.lookup(&element))
    return known;
  if (element.source == Element::Source::Memory)
    return scalars[&element] = read(element.tensor, element.access);
  Access access = element.access;
  access[0] = Axis::whole(kGroupDim);
  auto expand = element.tensor.getDefiningOp<ExpandGroupsOp>();
  return scalars[&element] = read(expand.getValues(), access);
}

SmallVector<Value> KernelBuilder::buildBody() {
  // All sums are f32, but a gather has the type of its input.
  for (auto [index, sum] : llvm::enumerate(llvm::reverse(plan.accumulators)))
    scalars[sum] =
        body.convertFloat(loc, body.getAccumulator(index), getElementTypeOrSelf(sum->tensor));

  for (const Element *element : llvm::reverse(plan.inlined)) {
    auto operands = llvm::map_to_vector(element->operands,
                                        [&](Element *operand) { return getScalar(*operand); });
    auto elementwise = element->tensor.getDefiningOp<ElementwiseOp>();
    if (!elementwise) {
      scalars[element] = operands.front();
      continue;
    }
    IRMapping mapping;
    mapping.map(elementwise.getBody()->getArguments(), operands);
    for (Operation &op : elementwise.getBody()->without_terminator())
      body.append(op, mapping);
    scalars[element] = mapping.lookup(elementwise.getBody()->getTerminator()->getOperand(0));
  }
  return llvm::map_to_vector(llvm::reverse(plan.roots),
                             [&](Element *root) { return getScalar(*root); });
}

Value KernelBuilder::createInit(Value tensor) {
  return createEmpty(builder, loc, sizes, cast<RankedTensorType>(tensor.getType()),
                     sizes.of(tensor));
}

Value KernelBuilder::sliceColumns(GroupedGemmOp op, Value weights, const Axis &columns) {
  Access access = getWholeAccess(3);
  access[op.getWeightsColumnDim()] = columns;
  return createSlice(builder, op.getLoc(), sizes, weights, access);
}

Axis KernelBuilder::toBlocks(const Axis &columns) {
  if (columns.isWhole())
    return columns;
  return {columns.dim, sizes.countBlocks(columns.offset), columns.stride,
          sizes.countBlocks(columns.size)};
}

Operation *KernelBuilder::buildGemm(ValueRange inits, Value initScale) {
  ProductOperand lhs;
  SmallVector<Value> weights, weightScales;
  bool transposeB = false;
  if (plan.accumulators.empty()) {
    SmallVector<OpFoldResult> shape = sizes.of(inits.front());
    OpFoldResult zero = sizes.constant(0);
    auto createOperand = [&](ArrayRef<OpFoldResult> operandShape) {
      return tensor::EmptyOp::create(builder, loc, operandShape, builder.getF32Type());
    };
    lhs.tensor = createOperand({shape[plan.rowDim], zero});
    weights.push_back(createOperand({sizes.of(plan.ends)[0], zero, shape[1 - plan.rowDim]}));
  }
  for (const Element *accumulator : llvm::reverse(plan.accumulators)) {
    auto product = accumulator->tensor.getDefiningOp<GroupedGemmOp>();
    const Axis &columns = accumulator->access[1];
    lhs = getLhsFactor(product);
    transposeB = product.getTransposeB();
    weights.push_back(sliceColumns(product, product.getWeights(), columns));
    if (lhs.scale)
      weightScales.push_back(sliceColumns(product, product.getWeightScale(), toBlocks(columns)));
  }
  SmallVector<Type> types(inits.getTypes());
  if (initScale)
    types.push_back(initScale.getType());
  return FusedGemmOp::create(builder, loc, types, lhs.tensor, weights, plan.ends, lhs.rows,
                             lhs.scale, weightScales, body.getInputs(), inits, initScale,
                             body.getInputMaps(), transposeB, /*transpose=*/plan.rowDim == 1,
                             plan.schedule);
}

Operation *KernelBuilder::buildSum(Operation *sum, Value init) {
  auto combine = [&](Value values, Value positions, Value weights) {
    return FusedCombineOp::create(builder, loc, type, values, positions, weights, body.getInputs(),
                                  init, body.getInputMaps());
  };
  auto multiply = [&](const ProductOperand &lhs, const ProductOperand &rhs, Value ends,
                      Attribute schedule) {
    return FusedBatchGemmOp::create(builder, loc, type, lhs.tensor, rhs.tensor, ends, lhs.rows,
                                    rhs.rows, body.getInputs(), init, body.getInputMaps(),
                                    schedule);
  };
  return TypeSwitch<Operation *, Operation *>(sum)
      .Case(
          [&](CombineOp op) { return combine(op.getValues(), op.getPositions(), op.getWeights()); })
      .Case([&](GatherRowsOp op) { return combine(op.getInput(), op.getRows(), {}); })
      .Case([&](BatchGemmOp op) {
        return multiply({op.getLhs(), {}, {}}, {op.getRhs(), {}, {}}, {}, op.getScheduleAttr());
      })
      .Case([&](RaggedKGemmOp op) {
        ProductOperand lhs = getLhsFactor(op);
        if (lhs.rows)
          lhs.tensor = createTransposedView(builder, loc, sizes, lhs.tensor, {1, 0});
        return multiply(lhs, getRhsFactor(op), op.getEnds(), op.getScheduleAttr());
      });
}

/// A product's output is a matrix, so a vector is computed as one column.
Value KernelBuilder::buildGroupedVector() {
  Value init = tensor::EmptyOp::create(builder, loc, {sizes.of(output)[0], sizes.constant(1)},
                                       type.getElementType());
  Operation *column = buildGemm(init, /*initScale=*/{});
  body.moveInto(column->getRegion(0));
  Access access = {Axis::whole(0), Axis::fixed(sizes.constant(0), sizes)};
  return createCopy(builder, sizes, createSlice(builder, loc, sizes, column->getResult(0), access),
                    type);
}

SmallVector<Value> KernelBuilder::build() {
  SmallVector<Value> results = buildBody();
  auto inits = llvm::map_to_vector(llvm::reverse(plan.roots),
                                   [&](Element *root) { return createInit(root->tensor); });
  Value initScale = plan.scale ? createInit(plan.scale) : nullptr;
  if (getNumAccumulators() == 0)
    return body.createElementwise(builder, results.front(), inits.front(), initScale)->getResults();

  body.yield(results);
  if (type.getRank() == 1)
    return {buildGroupedVector()};
  Operation *op = plan.ends
                      ? buildGemm(inits, initScale)
                      : buildSum(plan.accumulators.front()->tensor.getDefiningOp(), inits.front());
  body.moveInto(op->getRegion(0));
  return op->getResults();
}

static void replaceByView(ElementwiseOp transposition, HostSizes &sizes) {
  AffineMap map = inversePermutation(transposition.getInputMap(0));
  auto permutation =
      llvm::map_to_vector(llvm::seq(map.getNumResults()),
                          [&](unsigned dim) -> int64_t { return map.getDimPosition(dim); });
  OpBuilder builder(transposition);
  Location loc = transposition.getLoc();
  Value view =
      createTransposedView(builder, loc, sizes, transposition.getInputs().front(), permutation);
  Value result = transposition.getResult(0);
  result.replaceAllUsesWith(builder.createOrFold<tensor::CastOp>(loc, result.getType(), view));
}

static LogicalResult replaceChains(func::FuncOp func) {
  HostSizes sizes(func);
  if (failed(normalizeForFusion(func, sizes)))
    return failure();
  FailureOr<FusionPlan> plan = planFusion(func, sizes);
  if (failed(plan))
    return failure();
  // Plans name the old values, so these keep their uses until every kernel is built.
  auto outputs = llvm::map_to_vector(plan->kernels, [&](const KernelPlan &kernel) {
    return KernelBuilder(kernel, sizes).build();
  });
  for (ElementwiseOp transposition : plan->views)
    replaceByView(transposition, sizes);
  for (auto [kernel, values] : llvm::zip_equal(plan->kernels, outputs)) {
    for (auto [root, value] : llvm::zip_first(llvm::reverse(kernel.roots), values))
      root->tensor.replaceAllUsesWith(value);
    if (kernel.scale)
      kernel.scale.replaceAllUsesWith(values.back());
  }
  // A kernel stands where its last output stood, and readers of the others must follow it.
  sortTopologically(&func.front());
  return success();
}

static LogicalResult fuse(func::FuncOp func, bool onlyTileFunctions) {
  if (!holdsOp(func, isTileOpOnTensors) &&
      (onlyTileFunctions || !holdsOp(func, isElementwiseOnTensors)))
    return success();
  if (failed(checkSignature(func)) || failed(replaceChains(func)))
    return failure();
  eraseDeadOps(func.front());
  // Fusion can reveal too many inputs, or static sizes that disagree behind casts.
  return verify(func);
}

void TileFuse::runOnOperation() {
  for (auto func : getOperation().getOps<func::FuncOp>())
    if (failed(fuse(func, onlyTileFunctions)))
      signalPassFailure();
}
