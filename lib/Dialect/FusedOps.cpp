#include "tile/Dialect/FusedOps.h"

#include "ShapeChecker.h"
#include "tile/Dialect/Limits.h"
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
// What both fused ops share
//===----------------------------------------------------------------------===//

/// Verifies the inputs, whose maps run over `dimNames`.
template <typename FusedOp>
static LogicalResult verifyInputs(FusedOp op, ShapeChecker &shapes, ArrayRef<StringRef> dimNames) {
  if (failed(shapes.result()))
    return failure();
  if (!op.hasPureTensorSemantics() && !op.hasPureBufferSemantics())
    return op.emitOpError("expects only tensors or only memrefs, but found both");
  size_t numInputs = op.getInputs().size();
  if (numInputs > kMaxInputs)
    return op.emitOpError() << "expects at most " << kMaxInputs << " inputs, but found "
                            << numInputs;
  if (op.getInputMaps().size() != numInputs)
    return op.emitOpError() << "expects a map for each of its " << numInputs
                            << " inputs, but found " << op.getInputMaps().size();
  for (auto [index, input] : llvm::enumerate(op.getInputs())) {
    AffineMap map = op.getInputMap(index);
    if (map.getNumDims() != dimNames.size() || !map.isProjectedPermutation())
      return op.emitOpError() << "expects map " << index << " to be a projected permutation of "
                              << dimNames.size() << " dimensions, but found "
                              << AffineMapAttr::get(map);
    SmallVector<StringRef> inputDimNames;
    for (unsigned dim : llvm::seq(map.getNumResults()))
      inputDimNames.push_back(dimNames[map.getDimPosition(dim)]);
    shapes.expect("input " + Twine(index), input, inputDimNames);
  }
  return shapes.result();
}

template <typename FusedOp>
static LogicalResult verifyBody(FusedOp op, size_t numAccumulators) {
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
  Type elementType = getElementTypeOrSelf(op.getInit());
  if (yield.getNumOperands() != 1 || yield.getOperand(0).getType() != elementType)
    return yield.emitOpError() << "expects one " << elementType << ", but found ("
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

//===----------------------------------------------------------------------===//
// FusedGemmOp
//===----------------------------------------------------------------------===//

LogicalResult FusedGemmOp::verify() {
  if (getWeights().empty() || getWeights().size() > kMaxWeights)
    return emitOpError() << "expects one or two weights, but found " << getWeights().size();
  ShapeChecker shapes(*this);
  shapes.expectProduct(getLhs(), getWeights(), getEnds(), getTransposeB())
      .expect("the output", getInit(), {getTranspose() ? "N" : "M", getTranspose() ? "M" : "N"});
  return verifyInputs(*this, shapes, {"G", "M", "N"});
}

LogicalResult FusedGemmOp::verifyRegions() { return verifyBody(*this, getWeights().size()); }

void FusedGemmOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getFusedEffects(*this, effects);
}

SmallVector<AffineMap> FusedGemmOp::getOperandMaps() {
  constexpr unsigned kNumDims = kDepth + 1;
  auto select = [&](ArrayRef<unsigned> dims) {
    return AffineMap::getMultiDimMapWithTargets(kNumDims, dims, getContext());
  };
  SmallVector<AffineMap> maps{select({kRow, kDepth})};
  maps.append(getWeights().size(), getTransposeB() ? select({kGroup, kColumn, kDepth})
                                                   : select({kGroup, kDepth, kColumn}));
  maps.push_back(select({kGroup}));
  for (AffineMap map : getInputMaps().getAsValueRange<AffineMapAttr>())
    maps.push_back(AffineMap::get(kNumDims, 0, map.getResults(), getContext()));
  maps.push_back(getTranspose() ? select({kColumn, kRow}) : select({kRow, kColumn}));
  return maps;
}

//===----------------------------------------------------------------------===//
// ElementwiseOp
//===----------------------------------------------------------------------===//

LogicalResult ElementwiseOp::verify() {
  static constexpr std::array<StringRef, kMaxRank> kDimNames = {"d0", "d1", "d2", "d3",
                                                                "d4", "d5", "d6", "d7"};
  int64_t rank = getInit().getType().getRank();
  if (rank > kMaxRank)
    return emitOpError() << "expects a rank of at most " << kMaxRank << ", but found " << rank;
  ArrayRef<StringRef> dimNames = ArrayRef(kDimNames).take_front(rank);
  ShapeChecker shapes(*this);
  shapes.expect("the output", getInit(), dimNames);
  return verifyInputs(*this, shapes, dimNames);
}

LogicalResult ElementwiseOp::verifyRegions() { return verifyBody(*this, /*numAccumulators=*/0); }

void ElementwiseOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getFusedEffects(*this, effects);
}

SmallVector<AffineMap> ElementwiseOp::getOperandMaps() {
  auto maps = llvm::to_vector_of<AffineMap>(getInputMaps().getAsValueRange<AffineMapAttr>());
  maps.push_back(AffineMap::getMultiDimIdentityMap(getInit().getType().getRank(), getContext()));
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
