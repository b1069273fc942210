#include "Normalize.h"

#include "Access.h"
#include "BodyBuilder.h"
#include "TypeSupport.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::tile;

static SplatElementsAttr getSplat(Operation *op) {
  auto constant = dyn_cast<arith::ConstantOp>(op);
  return constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : nullptr;
}

static bool isArithmetic(Operation *op) {
  return isa<SiluOp>(op) ||
         (isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
          op->hasTrait<OpTrait::Elementwise>());
}

bool tile::isElementwiseOnTensors(Operation *op) {
  if (!touchesTensors(op))
    return false;
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return linalgOp.isAllParallelLoops() && linalgOp.hasPureTensorSemantics();
  return isArithmetic(op) || isa<tensor::SplatOp>(op) || getSplat(op);
}

/// The dimensions of `wide` that remain when `groups` collapse, if only unit dimensions go.
static std::optional<SmallVector<unsigned>> getKeptDims(ShapedType wide,
                                                        ArrayRef<ReassociationIndices> groups) {
  SmallVector<unsigned> kept;
  for (const ReassociationIndices &group : groups) {
    auto sized = llvm::filter_to_vector(group, [&](int64_t d) { return wide.getDimSize(d) != 1; });
    if (sized.size() > 1)
      return std::nullopt;
    kept.push_back(sized.empty() ? group.front() : sized.front());
  }
  return kept;
}

/// Reads the weights through `transpose_b` where they would be copied by a transpose.
static void absorbWeightTranspose(GroupedGemmOp op) {
  auto transpose = op.getWeights().getDefiningOp<linalg::TransposeOp>();
  if (op.getWeightScale() || !transpose || transpose.getPermutation() != ArrayRef<int64_t>{0, 2, 1})
    return;
  op.getWeightsMutable().assign(transpose.getInput());
  op.setTransposeB(!op.getTransposeB());
}

/// Widens the values of `op` after it, where that fuses. Widening keeps the zeros zero.
static void sinkExtension(ExpandGroupsOp op) {
  auto extension = op.getValues().getDefiningOp<arith::ExtFOp>();
  if (!extension)
    return;
  OpBuilder builder(op);
  Value narrow = ExpandGroupsOp::create(builder, op.getLoc(),
                                        op.getType().clone(getElementTypeOrSelf(extension.getIn())),
                                        extension.getIn(), op.getEnds(), op.getRows());
  op.replaceAllUsesWith(
      arith::ExtFOp::create(builder, extension.getLoc(), op.getType(), narrow).getResult());
}

namespace {

class Normalizer {
public:
  Normalizer(MLIRContext *context, HostSizes &sizes) : builder(context), sizes(sizes) {}

  LogicalResult visit(Operation *op);

private:
  LogicalResult visitArithmetic(Operation *op);
  LogicalResult visitLinalg(linalg::LinalgOp op, OpResult result, bool isShared);
  LogicalResult visitShuffle(EpilogueShuffleOp op);
  LogicalResult visitSplat(Value result, Value scalar, ValueRange dynamicSizes);
  LogicalResult visitExtract(tensor::ExtractOp op);
  LogicalResult visitCollapse(tensor::CollapseShapeOp op);
  LogicalResult visitExpand(tensor::ExpandShapeOp op);
  LogicalResult visitRoute(RouteOp op);
  LogicalResult visitQuantize(QuantizeOp op);
  LogicalResult visitConcat(tensor::ConcatOp op);
  LogicalResult visitReturn(func::ReturnOp op);

  /// Whether a kernel can write `tensor` straight to a place of the caller's choice. It then
  /// cannot write it to any other.
  bool claim(Value tensor);
  void replaceByCopy(OpOperand &operand);

  /// A scalar from outside `body`, whose op has `rank` dimensions.
  FailureOr<Value> readScalar(BodyBuilder &body, Value scalar, int64_t rank);

  /// Replaces `result` by a `tile.elementwise` whose body yields `element`.
  LogicalResult replace(Value result, BodyBuilder &body, Value element,
                        ArrayRef<OpFoldResult> shape);

  OpBuilder builder;
  HostSizes &sizes;
  /// Scalars that live on the device, as tensors of rank 0.
  DenseMap<Value, Value> deviceScalars;
  DenseSet<Value> claimed;
  /// A part of a concatenation has gaps in memory, and what is collapsed must have none.
  DenseSet<Value> parts, collapsed;
};

} // namespace

FailureOr<Value> Normalizer::readScalar(BodyBuilder &body, Value scalar, int64_t rank) {
  if (Value tensor = deviceScalars.lookup(scalar))
    return body.read(tensor, AffineMap::get(rank, 0, builder.getContext()));
  auto constant = scalar.getDefiningOp<arith::ConstantOp>();
  if (!constant)
    return builder.getInsertionPoint()->emitOpError(
        "cannot be fused: expected a constant or an element of a tensor, but found a value that "
        "is computed from a dynamic size");
  IRMapping mapping;
  body.append(*constant, mapping);
  return mapping.lookup(scalar);
}

LogicalResult Normalizer::replace(Value result, BodyBuilder &body, Value element,
                                  ArrayRef<OpFoldResult> shape) {
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (!type) {
    if (result.getType().isIndex())
      return emitError(result.getLoc(), "expected an index that depends on sizes alone, but found "
                                        "one that depends on the elements of a tensor");
    type = RankedTensorType::get({}, result.getType());
    if (failed(checkTensorType(result.getLoc(), type)))
      return failure();
  }
  Value init = createEmpty(builder, result.getLoc(), sizes, type, shape);
  ElementwiseOp op = body.createElementwise(builder, element, init);
  SmallVector<OpFoldResult> outputSizes = sizes.of(init);
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    for (auto [dim, size] : llvm::enumerate(sizes.of(input)))
      sizes.assumeEqual(size, outputSizes[op.getInputMap(index).getDimPosition(dim)]);

  if (type == result.getType())
    result.replaceAllUsesWith(op.getResult(0));
  else
    deviceScalars[result] = op.getResult(0);
  return success();
}

LogicalResult Normalizer::visitArithmetic(Operation *op) {
  SmallVector<OpFoldResult> shape;
  for (Value operand : op->getOperands())
    if (isa<TensorType>(operand.getType()))
      shape = sizes.of(operand);

  for (Value result : op->getResults()) {
    BodyBuilder body(op->getLoc());
    IRMapping mapping;
    for (Value operand : op->getOperands()) {
      FailureOr<Value> element =
          isa<TensorType>(operand.getType())
              ? body.read(operand, builder.getMultiDimIdentityMap(shape.size()))
              : readScalar(body, operand, std::ssize(shape));
      if (failed(element))
        return failure();
      mapping.map(operand, *element);
    }
    body.append(*op, mapping);
    if (failed(replace(result, body, mapping.lookup(result), shape)))
      return failure();
  }
  return success();
}

LogicalResult Normalizer::visitLinalg(linalg::LinalgOp op, OpResult result, bool isShared) {
  AffineMap outputMap = op.getIndexingMapMatchingResult(result);
  if (!outputMap.isPermutation())
    return op->emitOpError() << "cannot be fused: expected its output map to be a permutation, "
                             << "but found " << AffineMapAttr::get(outputMap);
  int64_t rank = outputMap.getNumDims();
  BodyBuilder body(op.getLoc());
  IRMapping mapping;

  for (auto [operand, argument] :
       llvm::zip_equal(op.getOpOperandsMatchingBBargs(), op.getBlock()->getArguments())) {
    Value input = operand->get();
    if (!isa<TensorType>(input.getType())) {
      FailureOr<Value> scalar = readScalar(body, input, rank);
      if (failed(scalar))
        return failure();
      mapping.map(argument, *scalar);
      continue;
    }
    // Front ends broadcast a unit dimension by indexing it with 0.
    AffineMap map = op.getMatchingIndexingMap(operand);
    Access access;
    SmallVector<AffineExpr> varying;
    for (AffineExpr index : map.compose(inversePermutation(outputMap)).getResults()) {
      auto constant = dyn_cast<AffineConstantExpr>(index);
      access.push_back(constant ? Axis::fixed(sizes.constant(constant.getValue()), sizes)
                                : Axis::whole(0));
      if (!constant)
        varying.push_back(index);
    }
    auto inputMap = AffineMap::get(rank, 0, varying, op.getContext());
    if (!inputMap.isProjectedPermutation())
      return op->emitOpError() << "cannot be fused: expected maps that only permute and "
                               << "broadcast, but found " << AffineMapAttr::get(map);
    mapping.map(argument,
                body.read(createSlice(builder, op.getLoc(), sizes, input, access), inputMap));
    // The results of one op on a product belong in its epilogue, even those that do not read it.
    if (isShared && input.getDefiningOp<GroupedGemmOp>())
      body.keep(mapping.lookup(argument));
  }

  for (Operation &nested : *op.getBlock()) {
    if (!isScalarComputation(&nested) && !isa<linalg::YieldOp>(nested))
      return nested.emitOpError("cannot be fused: expected a scalar arith, math or tile.silu op");
    for (Value operand : nested.getOperands()) {
      if (mapping.contains(operand))
        continue;
      FailureOr<Value> captured = readScalar(body, operand, rank);
      if (failed(captured))
        return failure();
      mapping.map(operand, *captured);
    }
    if (!isa<linalg::YieldOp>(nested))
      body.append(nested, mapping);
  }
  Value yielded = op.getBlock()->getTerminator()->getOperand(result.getResultNumber());
  return replace(result, body, mapping.lookup(yielded), sizes.of(result));
}

LogicalResult Normalizer::visitShuffle(EpilogueShuffleOp op) {
  SmallVector<unsigned> order = {0, 1};
  SmallVector<OpFoldResult> shape = sizes.of(op.getInput());
  if (op.getTranspose()) {
    std::swap(order[0], order[1]);
    std::swap(shape[0], shape[1]);
  }
  BodyBuilder body(op.getLoc());
  Value element = body.read(op.getInput(), AffineMap::getPermutationMap(order, op.getContext()));
  return replace(op, body, body.convertFloat(op.getLoc(), element, op.getType().getElementType()),
                 shape);
}

LogicalResult Normalizer::visitSplat(Value result, Value scalar, ValueRange dynamicSizes) {
  auto type = cast<RankedTensorType>(result.getType());
  BodyBuilder body(result.getLoc());
  FailureOr<Value> element = readScalar(body, scalar, type.getRank());
  if (failed(element))
    return failure();
  return replace(result, body, *element, getMixedValues(type.getShape(), dynamicSizes, builder));
}

LogicalResult Normalizer::visitExtract(tensor::ExtractOp op) {
  Access access;
  for (Value index : op.getIndices())
    access.push_back(Axis::fixed(sizes.canonicalize(index), sizes));
  deviceScalars[op] = createSlice(builder, op.getLoc(), sizes, op.getTensor(), access);
  return success();
}

/// Whether `tensor` has no gaps once it is in memory.
static bool isDense(Value tensor) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  if (!argument)
    return tensor.getDefiningOp<tensor::ConcatOp>() ||
           isa<TileDialect>(tensor.getDefiningOp()->getDialect());
  return !cast<func::FuncOp>(argument.getOwner()->getParentOp())
              .getArgAttr(argument.getArgNumber(), "bufferization.buffer_layout");
}

LogicalResult Normalizer::visitCollapse(tensor::CollapseShapeOp op) {
  auto kept = getKeptDims(op.getSrcType(), op.getReassociationIndices());
  if (!kept) {
    if (!isDense(op.getSrc()) || parts.contains(op.getSrc()))
      replaceByCopy(op.getSrcMutable());
    collapsed.insert(op.getSrc());
    return success();
  }
  Access access(op.getSrcType().getRank(), Axis::fixed(sizes.constant(0), sizes));
  for (unsigned dim : *kept)
    access[dim] = Axis::whole(0);
  Value slice = createSlice(builder, op.getLoc(), sizes, op.getSrc(), access);
  op.replaceAllUsesWith(builder.createOrFold<tensor::CastOp>(op.getLoc(), op.getType(), slice));
  return success();
}

LogicalResult Normalizer::visitExpand(tensor::ExpandShapeOp op) {
  auto kept = getKeptDims(op.getResultType(), op.getReassociationIndices());
  // What needs its operand in memory is best served by a view.
  if (!kept || llvm::all_of(op->getUsers(),
                            llvm::IsaPred<GroupedGemmOp, RaggedKGemmOp, BatchGemmOp, GatherRowsOp,
                                          CombineOp, tensor::ConcatOp, func::ReturnOp>))
    return success();
  int64_t rank = op.getResultType().getRank();
  SmallVector<OpFoldResult> shape(rank, sizes.constant(1));
  for (auto [dim, size] : llvm::zip_equal(*kept, sizes.of(op.getSrc())))
    shape[dim] = size;
  BodyBuilder body(op.getLoc());
  auto map = AffineMap::getMultiDimMapWithTargets(rank, *kept, op.getContext());
  return replace(op, body, body.read(op.getSrc(), map), shape);
}

LogicalResult Normalizer::visitRoute(RouteOp op) {
  SmallVector<OpFoldResult> ids = sizes.of(op.getIds());
  OpFoldResult slots = sizes.compute<arith::MulIOp>(ids[0], ids[1]);
  auto createInit = [&](TypedValue<RankedTensorType> result, ArrayRef<OpFoldResult> shape) {
    return createEmpty(builder, op.getLoc(), sizes, result.getType(), shape);
  };
  std::array inits = {createInit(op.getRows(), slots), createInit(op.getEnds(), {}),
                      createInit(op.getPositions(), ids), createInit(op.getSlots(), slots)};
  op->replaceAllUsesWith(FusedRouteOp::create(builder, op.getLoc(), op.getResultTypes(),
                                              op.getIds(), inits[0], inits[1], inits[2], inits[3]));
  return success();
}

LogicalResult Normalizer::visitQuantize(QuantizeOp op) {
  Location loc = op.getLoc();
  SmallVector<OpFoldResult> shape = sizes.of(op.getInput());
  Value init = createEmpty(builder, loc, sizes, op.getValues().getType(), shape);
  shape[1] = sizes.countBlocks(shape[1]);
  Value initScale = createEmpty(builder, loc, sizes, op.getScale().getType(), shape);
  BodyBuilder body(loc);
  Value element = body.read(op.getInput(), builder.getMultiDimIdentityMap(2));
  op->replaceAllUsesWith(body.createElementwise(
      builder, body.convertFloat(loc, element, builder.getF32Type()), init, initScale));
  return success();
}

bool Normalizer::claim(Value tensor) {
  Operation *writer = tensor.getDefiningOp();
  return writer && (isa<TileDialect>(writer->getDialect()) || isa<tensor::ConcatOp>(writer)) &&
         claimed.insert(tensor).second;
}

void Normalizer::replaceByCopy(OpOperand &operand) {
  Value tensor = operand.get();
  operand.set(createCopy(builder, sizes, tensor, cast<RankedTensorType>(tensor.getType())));
}

LogicalResult Normalizer::visitConcat(tensor::ConcatOp op) {
  for (OpOperand &operand : op->getOpOperands()) {
    Value written = getWrittenPart(operand);
    if (written.getDefiningOp<tensor::ConcatOp>() || collapsed.contains(written) || !claim(written))
      replaceByCopy(operand);
    parts.insert(getWrittenPart(operand));
  }
  sizes.of(op);
  return success();
}

LogicalResult Normalizer::visitReturn(func::ReturnOp op) {
  for (OpOperand &operand : op->getOpOperands())
    if (!claim(getWrittenTensor(operand.get())))
      replaceByCopy(operand);
  return success();
}

LogicalResult Normalizer::visit(Operation *op) {
  if (sizes.absorb(op))
    return success();
  for (Type type : op->getResultTypes())
    if (isa<ShapedType>(type) && failed(checkTensorType(op->getLoc(), type)))
      return failure();

  builder.setInsertionPoint(op);
  if (isArithmetic(op))
    return visitArithmetic(op);
  if (SplatElementsAttr splat = getSplat(op))
    return visitSplat(op->getResult(0),
                      sizes.materialize(cast<TypedAttr>(splat.getSplatValue<Attribute>())), {});
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op); linalgOp && isElementwiseOnTensors(op)) {
    bool isShared = llvm::count_if(op->getResults(), [](Value v) { return !v.use_empty(); }) > 1;
    return success(llvm::all_of(op->getResults(), [&](OpResult result) {
      return succeeded(visitLinalg(linalgOp, result, isShared));
    }));
  }

  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<GroupedGemmOp, RaggedKGemmOp, BatchGemmOp, GatherRowsOp, CombineOp, ExpandGroupsOp,
            EqualEndsOp, FusedGemmOp, FusedBatchGemmOp, FusedRouteOp, FusedCombineOp, ElementwiseOp,
            tensor::ExtractSliceOp, tensor::CastOp, tensor::EmptyOp>([&](Operation *) {
        for (Value result : op->getResults())
          sizes.of(result);
        return success();
      })
      .Case([&](RouteOp route) { return visitRoute(route); })
      .Case([&](QuantizeOp quantize) { return visitQuantize(quantize); })
      .Case([&](tensor::ConcatOp concat) { return visitConcat(concat); })
      .Case([&](EpilogueShuffleOp shuffle) { return visitShuffle(shuffle); })
      .Case([&](tensor::SplatOp splat) {
        return visitSplat(splat, splat.getInput(), splat.getDynamicSizes());
      })
      .Case([&](tensor::ExtractOp extract) { return visitExtract(extract); })
      .Case([&](tensor::CollapseShapeOp collapse) { return visitCollapse(collapse); })
      .Case([&](tensor::ExpandShapeOp expand) { return visitExpand(expand); })
      .Case([&](func::ReturnOp returnOp) { return visitReturn(returnOp); })
      .Case([&](arith::ConstantOp) {
        return op->emitOpError("cannot be fused: expected a constant whose elements are all equal; "
                               "pass any other as an argument");
      })
      .Default([&](Operation *) {
        return op->emitOpError("cannot be fused: expected a tile op, a slice, or an elementwise "
                               "op of arith, math or linalg");
      });
}

LogicalResult tile::normalizeForFusion(func::FuncOp func, HostSizes &sizes) {
  Block &block = func.front();
  for (auto product : block.getOps<GroupedGemmOp>())
    absorbWeightTranspose(product);
  for (auto expand : block.getOps<ExpandGroupsOp>())
    sinkExtension(expand);
  eraseDeadOps(block);

  Normalizer normalizer(func.getContext(), sizes);
  for (Operation &op : llvm::make_early_inc_range(block))
    if (failed(normalizer.visit(&op)))
      return failure();
  return success();
}
