#include "HostSizes.h"

#include "tile/Dialect/Shapes.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tile;

HostSizes::HostSizes(func::FuncOp func) : func(func), builder(func.getContext()) {
  builder.setInsertionPointToEnd(&prologue);
}

HostSizes::~HostSizes() {
  func.front().getOperations().splice(func.front().begin(), prologue.getOperations());
}

static bool isIntegerArithmetic(Operation *op) {
  return (isa_and_present<arith::ArithDialect>(op->getDialect()) ||
          isa<affine::AffineApplyOp, cf::AssertOp>(op)) &&
         llvm::all_of(op->getResultTypes(), [](Type type) { return type.isIntOrIndex(); });
}

bool HostSizes::absorb(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    SmallVector<OpFoldResult> sizes = of(dim.getSource());
    std::optional<int64_t> index = dim.getConstantIndex();
    if (!index || *index < 0 || *index >= std::ssize(sizes))
      return false;
    dim.replaceAllUsesWith(toValue(sizes[*index]));
    return true;
  }

  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    if (isa<ShapedType>(constant.getType()))
      return false;
    constant.replaceAllUsesWith(materialize(constant.getValue()));
    return true;
  }

  auto isOnHost = [&](Value value) { return value.getParentBlock() == &prologue; };
  if (!isIntegerArithmetic(op) || !llvm::all_of(op->getOperands(), isOnHost))
    return false;
  SmallVector<Value> folded;
  if (succeeded(builder.tryFold(op, folded)) && !folded.empty())
    op->replaceAllUsesWith(folded);
  else
    op->moveBefore(&prologue, prologue.end());
  return true;
}

SmallVector<OpFoldResult> HostSizes::derive(Value tensor) {
  using Sizes = SmallVector<OpFoldResult>;
  auto type = cast<RankedTensorType>(tensor.getType());
  if (isa<BlockArgument>(tensor))
    return llvm::map_to_vector(llvm::seq(type.getRank()), [&](int64_t dim) -> OpFoldResult {
      if (!type.isDynamicDim(dim))
        return {};
      return tensor::DimOp::create(builder, tensor.getLoc(), tensor, toValue(constant(dim)))
          .getResult();
    });

  return TypeSwitch<Operation *, Sizes>(tensor.getDefiningOp())
      .Case([&](tensor::EmptyOp op) { return op.getMixedSizes(); })
      .Case([&](tensor::CastOp op) { return of(op.getSource()); })
      .Case([&](tensor::ExtractSliceOp op) {
        llvm::SmallBitVector dropped = op.getDroppedDims();
        Sizes kept;
        for (auto [dim, size] : llvm::enumerate(op.getMixedSizes()))
          if (!dropped[dim])
            kept.push_back(size);
        return kept;
      })
      .Case([&](tensor::ExpandShapeOp op) { return op.getMixedOutputShape(); })
      .Case([&](tensor::CollapseShapeOp op) {
        return collapse(op.getSrc(), op.getReassociationIndices());
      })
      .Case([&](EqualEndsOp op) { return Sizes{op.getGroups()}; })
      .Case([&](GroupedGemmOp op) {
        return Sizes{of(op.getLhs())[0], of(op.getWeights())[op.getWeightsColumnDim()]};
      })
      .Case([&](RaggedKGemmOp op) {
        return Sizes{of(op.getEnds())[0], of(op.getLhs())[0], of(op.getRhs())[1]};
      })
      .Case([&](BatchGemmOp op) {
        return Sizes{of(op.getLhs())[0], of(op.getLhs())[1], of(op.getRhs())[2]};
      })
      .Case([&](GatherRowsOp op) { return Sizes{of(op.getRows())[0], of(op.getInput())[1]}; })
      .Case([&](CombineOp op) { return Sizes{of(op.getPositions())[0], of(op.getValues())[1]}; })
      .Case([&](tensor::ConcatOp op) { return concatenate(op.getInputs(), op.getDim()); })
      .Case([&](ExpandGroupsOp op) {
        Sizes sizes = of(op.getValues());
        sizes[0] = op.getRows();
        return sizes;
      })
      .Default([&](Operation *op) {
        auto result = cast<OpResult>(tensor);
        return of(cast<DestinationStyleOpInterface>(op).getTiedOpOperand(result)->get());
      });
}

SmallVector<OpFoldResult> HostSizes::collapse(Value tensor, ArrayRef<ReassociationIndices> groups) {
  SmallVector<OpFoldResult> sizes = of(tensor), products(groups.size(), constant(1));
  for (auto [product, dims] : llvm::zip_equal(products, groups))
    for (int64_t dim : dims)
      product = compute<arith::MulIOp>(sizes[dim], product);
  return products;
}

SmallVector<OpFoldResult> HostSizes::concatenate(ValueRange tensors, size_t dim) {
  SmallVector<OpFoldResult> sizes = of(tensors.front());
  for (Value tensor : tensors.drop_front())
    sizes[dim] = compute<arith::AddIOp>(sizes[dim], of(tensor)[dim]);
  return sizes;
}

OpFoldResult HostSizes::countBlocks(OpFoldResult size) {
  return compute<arith::CeilDivSIOp>(size, constant(kScaleBlock));
}

SmallVector<OpFoldResult> HostSizes::of(Value tensor) {
  if (auto known = knownSizes.find(tensor); known != knownSizes.end())
    return known->second;
  SmallVector<OpFoldResult> sizes = derive(tensor);
  for (auto [size, declared] :
       llvm::zip_equal(sizes, cast<ShapedType>(tensor.getType()).getShape()))
    size = ShapedType::isStatic(declared) ? constant(declared) : canonicalize(size);
  return knownSizes[tensor] = sizes;
}

void HostSizes::assumeEqual(OpFoldResult a, OpFoldResult b) {
  equalSizes.unionSets(a.getOpaqueValue(), b.getOpaqueValue());
}

bool HostSizes::areEqual(OpFoldResult a, OpFoldResult b) const {
  return equalSizes.isEquivalent(a.getOpaqueValue(), b.getOpaqueValue());
}

OpFoldResult HostSizes::canonicalize(OpFoldResult size) {
  std::optional<int64_t> value = getConstantIntValue(size);
  return value ? constant(*value) : size;
}

Value HostSizes::toValue(OpFoldResult size) {
  std::optional<int64_t> value = getConstantIntValue(size);
  return value ? materialize(builder.getIndexAttr(*value)) : cast<Value>(size);
}

Value HostSizes::materialize(TypedAttr scalar) {
  Value &value = constants[scalar];
  if (!value)
    value = arith::ConstantOp::create(builder, func.getLoc(), scalar);
  return value;
}

SmallVector<Value> HostSizes::dynamicSizes(ShapedType type, ArrayRef<OpFoldResult> sizes) {
  SmallVector<Value> values;
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (type.isDynamicDim(dim))
      values.push_back(toValue(size));
  return values;
}

void tile::eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}
