#include "tile/Dialect/TensorOps.h"

#include "OperandTypes.h"
#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/Shapes.h"
#include "tile/Dialect/WorkgroupOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tile;

#define GET_OP_CLASSES
#include "tile/Dialect/TensorOps.cpp.inc"

void TileDialect::registerTensorOps() {
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/TensorOps.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/FusedOps.cpp.inc"
      >();
}

LogicalResult GroupedGemmOp::verify() {
  // The generated accessors split the optional operands evenly, so they would not see a single one.
  if (getNumOperands() != 3 && getNumOperands() != 5)
    return emitOpError() << "expects both block scales or neither, but found "
                         << getNumOperands() - 3;
  return success(succeeded(verifyShapes(*this)) &&
                 succeeded(verifyFactors(*this, getLhs(), "weights", getWeights(), getLhsScale())));
}

LogicalResult RaggedKGemmOp::verify() {
  return success(succeeded(verifyShapes(*this)) &&
                 succeeded(verifyFactors(*this, getLhs(), "rhs", getRhs())));
}

LogicalResult BatchGemmOp::verify() {
  return success(succeeded(verifyShapes(*this)) &&
                 succeeded(verifyFactors(*this, getLhs(), "rhs", getRhs())));
}

LogicalResult RouteOp::verify() { return verifyShapes(*this); }
LogicalResult GatherRowsOp::verify() { return verifyShapes(*this); }
LogicalResult CombineOp::verify() { return verifyShapes(*this); }
LogicalResult QuantizeOp::verify() { return verifyShapes(*this); }

/// Looks through casts that hide static sizes, unless those sizes disagree.
OpFoldResult GroupedGemmOp::fold(FoldAdaptor) {
  SmallVector<Value> sources = getOperands();
  for (Value &source : sources)
    if (auto cast = source.getDefiningOp<tensor::CastOp>(); tensor::canFoldIntoConsumerOp(cast))
      source = cast.getSource();
  if (getLhsScale() || llvm::equal(sources, getOperands()))
    return {};

  auto size = [](Value value, unsigned dim) {
    return cast<ShapedType>(value.getType()).getDimSize(dim);
  };
  Value lhs = sources[0], weights = sources[1], ends = sources[2];
  if (failed(verifyCompatibleShape(
          {size(lhs, 0), size(lhs, 1), size(weights, getWeightsColumnDim()), size(weights, 0)},
          {size(getResult(), 0), size(weights, getWeightsDepthDim()), size(getResult(), 1),
           size(ends, 0)})))
    return {};
  (*this)->setOperands(sources);
  return getResult();
}

LogicalResult EqualEndsOp::verify() {
  if (getType().isDynamicDim(0) != static_cast<bool>(getGroups()))
    return emitOpError() << "expects `groups` exactly when G is dynamic, but found "
                         << (getGroups() ? "it" : "none") << " for " << getType();
  auto isEnds = [](OpOperand &use) {
    return TypeSwitch<Operation *, bool>(use.getOwner())
        .Case<GroupedGemmOp, ExpandGroupsOp, FusedGemmOp, ForTilesOp>(
            [&](auto user) { return &use == &user.getEndsMutable(); })
        .Default(llvm::IsaPred<ShapedDimOpInterface>);
  };
  for (OpOperand &use : getResult().getUses())
    if (!isEnds(use))
      return emitOpError() << "expects to be used as `ends`, but found it as operand "
                           << use.getOperandNumber() << " of '" << use.getOwner()->getName() << "'";
  return success();
}

LogicalResult EpilogueShuffleOp::verify() { return verifyShapes(*this); }

OpFoldResult EpilogueShuffleOp::fold(FoldAdaptor) {
  // Fusion gives every product the shuffle that it needs, so one that changes nothing can go.
  if (!getTranspose() && getInput().getType() == getType())
    return getInput();

  // An earlier shuffle that does not round can only have transposed.
  auto earlier = getInput().getDefiningOp<EpilogueShuffleOp>();
  if (!earlier ||
      earlier.getInput().getType().getElementType() != earlier.getType().getElementType())
    return {};
  if (!llvm::all_of(llvm::seq(2), [&](int dim) {
        return earlier.getType().getDimSize(dim) ==
               earlier.getInput().getType().getDimSize(earlier.getTranspose() ? 1 - dim : dim);
      }))
    return {};
  setTranspose(getTranspose() != earlier.getTranspose());
  getInputMutable().assign(earlier.getInput());
  return getResult();
}

LogicalResult ExpandGroupsOp::verify() {
  RankedTensorType valuesType = getValues().getType();
  int64_t rank = valuesType.getRank();
  if (rank != 1 && rank != 2)
    return emitOpError() << "expects values to have shape [G] or [G, N], but found " << valuesType;
  if (getType().getElementType() != valuesType.getElementType())
    return emitOpError() << "expects a result of " << valuesType.getElementType()
                         << " like values, but found " << getType().getElementType();
  if (failed(verifyShapes(*this)))
    return failure();
  if (getType().isDynamicDim(0) != static_cast<bool>(getRows()))
    return emitOpError() << "expects `rows` exactly when M is dynamic, but found "
                         << (getRows() ? "it" : "none") << " for " << getType();
  return success();
}
