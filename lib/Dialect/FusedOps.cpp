#include "tile/Dialect/FusedOps.h"

#include "OperandTypes.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Shapes.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tile;

#define GET_OP_CLASSES
#include "tile/Dialect/FusedOps.cpp.inc"

bool tile::isScalarComputation(Operation *op) {
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  return (isa<SiluOp>(op) ||
          isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect())) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar);
}

//===----------------------------------------------------------------------===//
// What the fused ops share
//===----------------------------------------------------------------------===//

static LogicalResult verifyOperands(DestinationStyleOpInterface op) {
  if (!op.hasPureTensorSemantics() && !op.hasPureBufferSemantics())
    return op.emitOpError("expects only tensors or only memrefs, but found both");
  return verifyShapes(op);
}

/// Verifies the operands of an op whose input maps run over `numDims` dimensions.
template <typename FusedOp>
static LogicalResult verifyOperands(FusedOp op, unsigned numDims) {
  size_t numInputs = op.getInputs().size();
  if (numInputs > kMaxInputs)
    return op.emitOpError() << "expects at most " << kMaxInputs << " inputs, but found "
                            << numInputs;
  if (op.getInputMaps().size() != numInputs)
    return op.emitOpError() << "expects a map for each of its " << numInputs
                            << " inputs, but found " << op.getInputMaps().size();
  for (unsigned index : llvm::seq(numInputs)) {
    AffineMap map = op.getInputMap(index);
    if (map.getNumDims() != numDims || !map.isProjectedPermutation())
      return op.emitOpError() << "expects map " << index << " to be a projected permutation of "
                              << numDims << " dimensions, but found " << AffineMapAttr::get(map);
  }
  return verifyOperands(op);
}

static LogicalResult verifyQuantizedOutput(Operation *op, ValueRange inits, Value initScale) {
  if (initScale && (inits.size() != 1 || !holdsFp8(inits.front()) ||
                    cast<ShapedType>(inits.front().getType()).getRank() != 2))
    return op->emitOpError() << "expects one matrix of fp8 beside `out_scale`, but found ("
                             << inits.getTypes() << ")";
  return success();
}

template <typename FusedOp>
static LogicalResult verifyBody(FusedOp op, size_t numAccumulators, Value initScale = {}) {
  SmallVector<Type> argumentTypes(numAccumulators, Float32Type::get(op.getContext()));
  for (Value input : op.getInputs())
    argumentTypes.push_back(getElementTypeOrSelf(input));
  Block &body = *op.getBody();
  if (!llvm::equal(body.getArgumentTypes(), argumentTypes))
    return op.emitOpError() << "expects body arguments (" << argumentTypes << "), but found ("
                            << body.getArgumentTypes() << ")";

  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield)
    return op.emitOpError() << "expects its body to end in 'tile.yield', but found '"
                            << body.back().getName() << "'";
  SmallVector<Type> yieldedTypes;
  for (Value init :
       initScale ? ValueRange(initScale) : ValueRange(op.getDpsInitsMutable().getAsOperandRange()))
    yieldedTypes.push_back(getElementTypeOrSelf(init));
  if (!llvm::equal(yield.getOperandTypes(), yieldedTypes))
    return yield.emitOpError() << "expects (" << yieldedTypes << "), but found ("
                               << yield.getOperandTypes() << ")";

  size_t numOps = body.getOperations().size() - 1;
  if (numOps > kMaxBodyOps)
    return op.emitOpError() << "expects at most " << kMaxBodyOps << " ops in its body, but found "
                            << numOps;
  for (Operation &nested : body.without_terminator())
    if (!isScalarComputation(&nested))
      return nested.emitOpError("cannot be fused: expected a scalar arith, math or tile.silu op");
  return success();
}

static void getFusedEffects(DestinationStyleOpInterface op,
                            SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

static MutableOperandRange getLastOperands(Operation *op, unsigned count) {
  return {op, op->getNumOperands() - count, count};
}

using enum FusedGemmOp::Dim;

namespace {

/// Collects the maps of a product's operands.
struct ProductMaps {
  /// Skips null operands.
  void add(ValueRange operands, ArrayRef<unsigned> dims) {
    for (Value operand : operands)
      if (operand)
        maps.push_back(
            AffineMap::getMultiDimMapWithTargets(kDepth + 1, dims, operand.getContext()));
  }

  void addInputs(ArrayAttr inputMaps) {
    for (AffineMap map : inputMaps.getAsValueRange<AffineMapAttr>())
      maps.push_back(AffineMap::get(kDepth + 1, 0, map.getResults(), map.getContext()));
  }

  SmallVector<AffineMap> maps;
};

} // namespace

//===----------------------------------------------------------------------===//
// FusedGemmOp
//===----------------------------------------------------------------------===//

LogicalResult FusedGemmOp::verify() {
  if (getWeights().empty() || getWeights().size() > kMaxWeights)
    return emitOpError() << "expects one or two weights, but found " << getWeights().size();
  if (getInits().empty() || getInits().size() > kMaxOutputs)
    return emitOpError() << "expects 1 to " << kMaxOutputs << " outputs, but found "
                         << getInits().size();
  if (getWeightScales().size() != (getLhsScale() ? getWeights().size() : 0))
    return emitOpError("expects block scales for lhs and each of the weights, or for none");
  if (getInitScale() && getTranspose())
    return emitOpError("expects `out_scale` or `transpose`, but found both");
  return success(succeeded(verifyQuantizedOutput(*this, getInits(), getInitScale())) &&
                 succeeded(verifyOperands(*this, kDepth)) &&
                 succeeded(verifyFactors(*this, getLhs(), "weights", getWeights(), getLhsScale())));
}

LogicalResult FusedGemmOp::verifyRegions() {
  return verifyBody(*this, getWeights().size(), getInitScale());
}

void FusedGemmOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getFusedEffects(*this, effects);
}

MutableOperandRange FusedGemmOp::getDpsInitsMutable() {
  return getLastOperands(*this, getInits().size() + (getInitScale() ? 1 : 0));
}

SmallVector<AffineMap> FusedGemmOp::getOperandMaps() {
  std::array<unsigned, 3> weightDims = {kGroup, kDepth, kColumn};
  if (getTransposeB())
    std::swap(weightDims[1], weightDims[2]);
  ProductMaps result;
  result.add(getLhs(), {kRow, kDepth});
  result.add(getWeights(), weightDims);
  result.add(getEnds(), {kGroup});
  result.add(getLhsRows(), {kRow});
  result.add(getLhsScale(), {kRow, kDepth});
  result.add(getWeightScales(), weightDims);
  result.addInputs(getInputMaps());
  result.add(getInits(), {getTranspose() ? kColumn : kRow, getTranspose() ? kRow : kColumn});
  result.add(getInitScale(), {kRow, kColumn});
  return result.maps;
}

//===----------------------------------------------------------------------===//
// FusedBatchGemmOp
//===----------------------------------------------------------------------===//

LogicalResult FusedBatchGemmOp::verify() {
  if (!getEnds() && (getLhsRows() || getRhsRows()))
    return emitOpError("expects `ends` beside `lhs_rows` or `rhs_rows`, but found none");
  return success(succeeded(verifyOperands(*this, kDepth)) &&
                 succeeded(verifyFactors(*this, getLhs(), "rhs", getRhs())));
}

LogicalResult FusedBatchGemmOp::verifyRegions() { return verifyBody(*this, /*numAccumulators=*/1); }

void FusedBatchGemmOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getFusedEffects(*this, effects);
}

MutableOperandRange FusedBatchGemmOp::getDpsInitsMutable() { return getLastOperands(*this, 1); }

SmallVector<AffineMap> FusedBatchGemmOp::getOperandMaps() {
  size_t rank = getEnds() ? 2 : 3;
  ProductMaps result;
  result.add(getLhs(), ArrayRef<unsigned>{kGroup, kRow, kDepth}.take_back(rank));
  result.add(getRhs(), ArrayRef<unsigned>{kGroup, kDepth, kColumn}.take_back(rank));
  result.add(getEnds(), {kGroup});
  result.add({getLhsRows(), getRhsRows()}, {kDepth});
  result.addInputs(getInputMaps());
  result.add(getInit(), {kGroup, kRow, kColumn});
  return result.maps;
}

//===----------------------------------------------------------------------===//
// FusedRouteOp
//===----------------------------------------------------------------------===//

LogicalResult FusedRouteOp::verify() { return verifyOperands(*this); }

void FusedRouteOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getFusedEffects(*this, effects);
}

MutableOperandRange FusedRouteOp::getDpsInitsMutable() { return getLastOperands(*this, 4); }

//===----------------------------------------------------------------------===//
// FusedCombineOp
//===----------------------------------------------------------------------===//

LogicalResult FusedCombineOp::verify() { return verifyOperands(*this, /*numDims=*/2); }

LogicalResult FusedCombineOp::verifyRegions() { return verifyBody(*this, /*numAccumulators=*/1); }

void FusedCombineOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getFusedEffects(*this, effects);
}

MutableOperandRange FusedCombineOp::getDpsInitsMutable() { return getLastOperands(*this, 1); }

//===----------------------------------------------------------------------===//
// ElementwiseOp
//===----------------------------------------------------------------------===//

LogicalResult ElementwiseOp::verify() {
  int64_t rank = getInit().getType().getRank();
  if (rank > kMaxRank)
    return emitOpError() << "expects a rank of at most " << kMaxRank << ", but found " << rank;
  return success(succeeded(verifyQuantizedOutput(*this, getInit(), getInitScale())) &&
                 succeeded(verifyOperands(*this, rank)));
}

LogicalResult ElementwiseOp::verifyRegions() {
  return verifyBody(*this, /*numAccumulators=*/0, getInitScale());
}

void ElementwiseOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getFusedEffects(*this, effects);
}

MutableOperandRange ElementwiseOp::getDpsInitsMutable() {
  return getLastOperands(*this, getInitScale() ? 2 : 1);
}

SmallVector<AffineMap> ElementwiseOp::getOperandMaps() {
  auto maps = llvm::to_vector_of<AffineMap>(getInputMaps().getAsValueRange<AffineMapAttr>());
  maps.append(getDpsInitsMutable().size(),
              AffineMap::getMultiDimIdentityMap(getInit().getType().getRank(), getContext()));
  return maps;
}

//===----------------------------------------------------------------------===//
// ResultShapeOp
//===----------------------------------------------------------------------===//

LogicalResult ResultShapeOp::verify() {
  size_t numDynamicDims = getOutput().getType().getNumDynamicDims();
  if (getSizes().size() != numDynamicDims)
    return emitOpError() << "expects a size for each of " << numDynamicDims
                         << " dynamic dimensions, but found " << getSizes().size();
  return success();
}
