#include "TypeSupport.h"

#include "tile/Dialect/Limits.h"
#include "tile/Dialect/TileDialect.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::tile;

bool tile::touchesTensors(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) ||
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

bool tile::isTileOpOnTensors(Operation *op) {
  return isa_and_present<TileDialect>(op->getDialect()) && touchesTensors(op);
}

Value tile::getWrittenTensor(Value result) {
  auto expand = result.getDefiningOp<tensor::ExpandShapeOp>();
  return expand ? expand.getSrc() : result;
}

Value tile::getWrittenPart(OpOperand &part) {
  auto expand = part.get().getDefiningOp<tensor::ExpandShapeOp>();
  if (!expand)
    return part.get();
  auto axis = static_cast<int64_t>(cast<tensor::ConcatOp>(part.getOwner()).getDim());
  RankedTensorType wide = expand.getResultType();
  bool addsAxis = wide.getDimSize(axis) == 1 &&
                  wide.getRank() == expand.getSrcType().getRank() + 1 &&
                  !llvm::is_contained(expand.getReassociationIndices(), ReassociationIndices{axis});
  return addsAxis ? expand.getSrc() : part.get();
}

bool tile::holdsOp(func::FuncOp func, function_ref<bool(Operation *)> predicate) {
  auto visit = [&](Operation *op) {
    return predicate(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return func.walk(visit).wasInterrupted();
}

static bool isSupportedElement(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, type.getIntOrFloatBitWidth());
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type, Float8E4M3FNType, Float8E5M2Type,
             Float8E4M3FNUZType, Float8E5M2FNUZType>(type);
}

LogicalResult tile::checkTensorType(Location loc, Type type) {
  auto tensorType = dyn_cast<RankedTensorType>(type);
  if (!tensorType || tensorType.getEncoding())
    return emitError(loc) << "expected a ranked tensor with no encoding, but found " << type;
  if (!isSupportedElement(tensorType.getElementType()))
    return emitError(loc) << "expected elements of f16, bf16, f32, f64, fp8, i1, i8, i16, i32 or "
                             "i64, but found "
                          << type;
  if (tensorType.getRank() > kMaxRank)
    return emitError(loc) << "expected a rank of at most " << kMaxRank << ", but found "
                          << tensorType.getRank();
  uint64_t elements = 1;
  for (int64_t size : tensorType.getShape()) {
    if (size > kMaxDimension)
      return emitError(loc) << "expected dimensions of at most " << kMaxDimension << ", but found "
                            << size;
    if (size > 0)
      elements = llvm::SaturatingMultiply<uint64_t>(elements, size);
  }
  if (elements > kMaxElements)
    return emitError(loc) << "expected at most " << kMaxElements << " elements, but found " << type;
  return success();
}

LogicalResult tile::checkSignature(func::FuncOp func) {
  if (!func.getBody().hasOneBlock())
    return func.emitError() << "expected a function of one block, but found "
                            << func.getBody().getBlocks().size();
  for (BlockArgument argument : func.getArguments()) {
    if (argument.getType().isIntOrIndexOrFloat())
      return emitError(argument.getLoc())
             << "expected argument " << argument.getArgNumber() << " to be a tensor, but found "
             << argument.getType() << "; pass a scalar as a tensor of rank 0";
    if (failed(checkTensorType(argument.getLoc(), argument.getType())))
      return failure();
  }
  Location returnLoc = func.front().getTerminator()->getLoc();
  return success(llvm::all_of(func.getResultTypes(), [&](Type type) {
    return succeeded(checkTensorType(returnLoc, type));
  }));
}
