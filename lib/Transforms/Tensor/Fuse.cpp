// The tile-fuse pass: normalizes a function, plans its kernels, and builds an op for each.

#include "BodyBuilder.h"
#include "FusionPlan.h"
#include "Normalize.h"
#include "TypeSupport.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Transforms/TensorPasses.h"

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
      : plan(plan), sizes(sizes), output(plan.root->tensor),
        type(cast<RankedTensorType>(output.getType())),
        loc((plan.accumulators.empty() ? output : plan.accumulators.back()->tensor).getLoc()),
        builder(output.getDefiningOp()), body(loc, getNumAccumulators()) {}

  Value build();

private:
  /// Stands for the group in an access. Grouped kernels have two dimensions at most.
  static constexpr int kGroupDim = 2;

  /// Only `tile.fused_gemm` knows groups, so a kernel that reads by group but multiplies nothing
  /// still has one product, with K = 0.
  unsigned getNumAccumulators() const {
    return plan.ends ? std::max<unsigned>(1, plan.accumulators.size()) : 0;
  }

  Value buildBody();
  Value getScalar(const Element &element);
  Value read(Value tensor, const Access &access);
  Value sliceWeights(const Element &product);
  Value buildGemm(Value result, Value init);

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

Value KernelBuilder::buildBody() {
  for (auto [index, product] : llvm::enumerate(llvm::reverse(plan.accumulators)))
    scalars[product] = body.getAccumulator(index);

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
  return getScalar(*plan.root);
}

Value KernelBuilder::sliceWeights(const Element &product) {
  auto op = product.tensor.getDefiningOp<GroupedGemmOp>();
  Access access = getWholeAccess(3);
  access[op.getWeightsColumnDim()] = product.access[1];
  return createSlice(builder, op.getLoc(), sizes, op.getWeights(), access);
}

Value KernelBuilder::buildGemm(Value result, Value init) {
  Value lhs;
  SmallVector<Value> weights;
  bool transposeB = false;
  if (plan.accumulators.empty()) {
    SmallVector<OpFoldResult> shape = sizes.of(init);
    OpFoldResult zero = sizes.constant(0);
    auto createOperand = [&](ArrayRef<OpFoldResult> operandShape) {
      return tensor::EmptyOp::create(builder, loc, operandShape, builder.getF32Type());
    };
    lhs = createOperand({shape[plan.rowDim], zero});
    weights.push_back(createOperand({sizes.of(plan.ends)[0], zero, shape[1 - plan.rowDim]}));
  } else {
    auto product = plan.accumulators.front()->tensor.getDefiningOp<GroupedGemmOp>();
    lhs = product.getLhs();
    transposeB = product.getTransposeB();
    for (const Element *accumulator : llvm::reverse(plan.accumulators))
      weights.push_back(sliceWeights(*accumulator));
  }
  body.yield(result);
  auto op = FusedGemmOp::create(builder, loc, init.getType(), lhs, weights, plan.ends, Value(),
                                Value(), ValueRange(), body.getInputs(), init, Value(),
                                body.getInputMaps(), transposeB,
                                /*transpose=*/plan.rowDim == 1, plan.schedule);
  body.moveInto(op.getRegion());
  return op.getResult(0);
}

Value KernelBuilder::build() {
  Value result = buildBody();
  SmallVector<OpFoldResult> shape = sizes.of(output);
  if (!plan.ends)
    return body.createElementwise(builder, result, createEmpty(builder, loc, sizes, type, shape))
        .getResult(0);
  if (type.getRank() == 2)
    return buildGemm(result, createEmpty(builder, loc, sizes, type, shape));

  // A product's output is a matrix, so a vector is computed as one column.
  shape.push_back(sizes.constant(1));
  Value column =
      buildGemm(result, tensor::EmptyOp::create(builder, loc, shape, type.getElementType()));
  Access access = {Axis::whole(0), Axis::fixed(sizes.constant(0), sizes)};
  return createCopy(builder, sizes, createSlice(builder, loc, sizes, column, access), type);
}

static LogicalResult replaceChains(func::FuncOp func) {
  HostSizes sizes(func);
  if (failed(normalizeForFusion(func, sizes)))
    return failure();
  FailureOr<std::deque<KernelPlan>> plans = planFusion(func, sizes);
  if (failed(plans))
    return failure();
  // Plans name the old values, so these keep their uses until every kernel is built.
  auto outputs = llvm::map_to_vector(
      *plans, [&](const KernelPlan &plan) { return KernelBuilder(plan, sizes).build(); });
  for (auto [plan, output] : llvm::zip_equal(*plans, outputs))
    plan.root->tensor.replaceAllUsesWith(output);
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
