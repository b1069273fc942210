#include "Product.h"

#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tile;

static Loops firstLoops(unsigned count) { return llvm::to_vector_of<unsigned>(llvm::seq(count)); }

std::optional<Indexed> tile::getIndexed(linalg::LinalgOp op, OpOperand *operand) {
  if (op.getNumDpsInits() != 1)
    return std::nullopt;
  AffineMap map = op.getMatchingIndexingMap(operand);
  AffineMap output = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (!map.isProjectedPermutation() || !output.isProjectedPermutation())
    return std::nullopt;
  auto number = [&](AffineExpr loop) {
    return output.getResultPosition(loop).value_or(output.getNumResults());
  };
  return Indexed{operand->get(),
                 llvm::to_vector_of<unsigned>(llvm::map_range(map.getResults(), number))};
}

bool tile::isFusibleElementwise(linalg::LinalgOp op) {
  auto isFusible = [](Operation &nested) { return isScalarComputation(&nested); };
  auto isSimple = [](AffineMap map) {
    return map.isProjectedPermutation(/*allowZeroInResults=*/true);
  };
  auto isWritten = [&](OpOperand &output) {
    return op.getMatchingIndexingMap(&output).isPermutation();
  };
  return op.isAllParallelLoops() && op.getNumLoops() <= kMaxRank &&
         llvm::all_of(op.getIndexingMapsArray(), isSimple) &&
         llvm::all_of(op.getDpsInitsMutable(), isWritten) &&
         llvm::all_of(op.getBlock()->without_terminator(), isFusible);
}

bool tile::isComputeFloat(Type type) { return type.isF16() || type.isBF16() || type.isF32(); }

std::optional<Loops> Grouping::flatten(ArrayRef<unsigned> loops) const {
  if (rank == 2)
    return llvm::to_vector_of<unsigned>(
        llvm::map_range(loops, [](unsigned loop) { return FusedGemmOp::kRow + loop; }));
  bool hasColumn = !loops.empty() && loops.back() == column();
  ArrayRef<unsigned> leading = loops.drop_back(hasColumn);
  Loops dims;
  if (llvm::equal(leading, firstLoops(column())))
    dims.push_back(FusedGemmOp::kRow);
  else if (!leading.empty() && llvm::equal(leading, firstLoops(groupLoops)))
    dims.push_back(FusedGemmOp::kGroup);
  else if (!leading.empty())
    return std::nullopt;
  if (hasColumn)
    dims.push_back(FusedGemmOp::kColumn);
  return dims;
}

/// Whether the body yields `output + a * b`, with either factor perhaps widened.
static bool sumsProducts(Block &body) {
  auto add = body.getTerminator()->getOperand(0).getDefiningOp<arith::AddFOp>();
  if (body.getNumArguments() != 3 || !add ||
      !llvm::is_contained(add->getOperands(), body.getArgument(2)))
    return false;
  Value term = add.getLhs() == body.getArgument(2) ? add.getRhs() : add.getLhs();
  auto multiply = term.getDefiningOp<arith::MulFOp>();
  if (!multiply || !llvm::all_of(body.without_terminator(),
                                 [](Operation &op) { return isScalarComputation(&op); }))
    return false;
  auto factors = llvm::map_to_vector(multiply->getOperands(), [](Value factor) {
    auto extension = factor.getDefiningOp<arith::ExtFOp>();
    return extension ? extension.getIn() : factor;
  });
  return llvm::is_contained(factors, body.getArgument(0)) &&
         llvm::is_contained(factors, body.getArgument(1));
}

std::optional<Contraction> Contraction::match(linalg::LinalgOp op) {
  auto isOperand = [](Type type) {
    return isa<ShapedType>(type) && isComputeFloat(getElementTypeOrSelf(type));
  };
  if (op.getNumDpsInputs() != 2 || op.getNumDpsInits() != 1 || op.getNumReductionLoops() != 1 ||
      !llvm::all_of(op->getOperandTypes(), isOperand) || !sumsProducts(*op.getBlock()))
    return std::nullopt;
  std::optional<Indexed> lhs = getIndexed(op, op.getDpsInputOperand(0));
  std::optional<Indexed> weights = getIndexed(op, op.getDpsInputOperand(1));
  auto rank = static_cast<unsigned>(op.getRank(op.getDpsInitOperand(0)));
  if (!lhs || !weights || rank < 2 || rank > kMaxRank || rank + 1 != op.getNumLoops())
    return std::nullopt;
  Grouping loops{rank};
  if (llvm::is_contained(lhs->loops, loops.column()))
    std::swap(lhs, weights);
  if (llvm::is_contained(lhs->loops, loops.column()) ||
      !llvm::is_contained(lhs->loops, loops.depth()) ||
      !llvm::is_contained(weights->loops, loops.depth()))
    return std::nullopt;
  return Contraction{*lhs, *weights, rank};
}

Grouping Contraction::grouping() const {
  Grouping result{rank};
  for (unsigned loop : weights.loops)
    if (loop < result.column())
      result.groupLoops = std::max(result.groupLoops, loop + 1);
  return result;
}

bool Contraction::transposesWeights() const {
  return !weights.loops.empty() && weights.loops.back() == grouping().depth();
}

Loops Contraction::wantedLhsLoops() const {
  Loops loops = firstLoops(grouping().column());
  loops.push_back(grouping().depth());
  return loops;
}

Loops Contraction::wantedWeightsLoops() const {
  Grouping all = grouping();
  Loops loops = firstLoops(all.groupLoops);
  loops.append(transposesWeights() ? Loops{all.column(), all.depth()}
                                   : Loops{all.depth(), all.column()});
  return loops;
}

/// The first `count` of `rank` dimensions together, and each of the others alone.
static SmallVector<ReassociationIndices> groupLeading(int64_t count, int64_t rank) {
  SmallVector<ReassociationIndices> groups{llvm::to_vector<2>(llvm::seq(count))};
  for (int64_t dim : llvm::seq(count, rank))
    groups.push_back({dim});
  return groups;
}

bool tile::canMergeLeading(Value shaped, unsigned count) {
  auto type = dyn_cast<MemRefType>(shaped.getType());
  return !type || count <= 1 ||
         memref::CollapseShapeOp::isGuaranteedCollapsible(type,
                                                          groupLeading(count, type.getRank()));
}

Value tile::mergeLeading(ImplicitLocOpBuilder &builder, Value shaped, unsigned count) {
  auto type = cast<ShapedType>(shaped.getType());
  if (count == 1)
    return shaped;
  if (count > 1 && isa<TensorType>(type))
    return tensor::CollapseShapeOp::create(builder, shaped, groupLeading(count, type.getRank()));
  if (count > 1)
    return memref::CollapseShapeOp::create(builder, shaped, groupLeading(count, type.getRank()));

  SmallVector<OpFoldResult> sizes = getSizes(builder, shaped);
  sizes.insert(sizes.begin(), builder.getIndexAttr(1));
  SmallVector<int64_t> shape = decomposeMixedValues(sizes).first;
  SmallVector<ReassociationIndices> groups = groupLeading(2, std::ssize(shape));
  if (isa<TensorType>(type))
    return tensor::ExpandShapeOp::create(builder, type.clone(shape), shaped, groups, sizes);
  return memref::ExpandShapeOp::create(builder, shape, shaped, groups, sizes);
}

SmallVector<OpFoldResult> tile::getSizes(ImplicitLocOpBuilder &builder, Value shaped) {
  return isa<TensorType>(shaped.getType())
             ? tensor::getMixedSizes(builder, builder.getLoc(), shaped)
             : memref::getMixedSizes(builder, builder.getLoc(), shaped);
}

OpFoldResult tile::multiplySizes(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> sizes) {
  Value product = arith::ConstantIndexOp::create(builder, 1);
  for (Value size : getValueOrCreateConstantIndexOp(builder, builder.getLoc(), sizes))
    product = builder.createOrFold<arith::MulIOp>(size, product);
  // A reshape's type is dynamic if any factor's is, whatever folds.
  return llvm::all_of(sizes, llvm::IsaPred<Attribute>) ? getAsOpFoldResult(product) : product;
}

Value tile::createEnds(ImplicitLocOpBuilder &builder, Value lhs, Grouping grouping) {
  SmallVector<OpFoldResult> sizes = getSizes(builder, lhs);
  OpFoldResult groups = multiplySizes(builder, ArrayRef(sizes).take_front(grouping.groupLoops));
  OpFoldResult rows =
      multiplySizes(builder, ArrayRef(sizes).drop_front(grouping.groupLoops).drop_back());
  SmallVector<int64_t> shape = decomposeMixedValues({groups}).first;
  Type type = isa<TensorType>(lhs.getType())
                  ? Type(RankedTensorType::get(shape, builder.getI64Type()))
                  : MemRefType::get(shape, builder.getI64Type());
  return EqualEndsOp::create(builder, type,
                             getValueOrCreateConstantIndexOp(builder, builder.getLoc(), rows),
                             dyn_cast<Value>(groups));
}

Value tile::finishSum(OpBuilder &builder, Location location, Value sum, Value old, Type type) {
  auto convert = [&](Value value, Type to) {
    return convertScalarToDtype(builder, location, value, to, /*isUnsignedCast=*/false);
  };
  if (old)
    sum = arith::AddFOp::create(builder, location, sum, convert(old, sum.getType()));
  return convert(sum, type);
}
