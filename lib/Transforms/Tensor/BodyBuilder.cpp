#include "BodyBuilder.h"

#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::tile;

BodyBuilder::BodyBuilder(Location loc, unsigned numAccumulators)
    : OpBuilder(loc.getContext()), loc(loc), numAccumulators(numAccumulators) {
  for (unsigned i = 0; i < numAccumulators; ++i)
    body->addArgument(getF32Type(), loc);
  setInsertionPointToEnd(body.get());
}

Value BodyBuilder::read(Value tensor, AffineMap map) {
  Value &element = elements[{tensor, map}];
  if (!element) {
    inputs.push_back(tensor);
    maps.push_back(map);
    element = body->addArgument(getElementTypeOrSelf(tensor), tensor.getLoc());
  }
  return element;
}

void BodyBuilder::append(Operation &op, IRMapping &mapping) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    Value &copy = constants[constant.getValue()];
    if (!copy)
      copy = clone(op)->getResult(0);
    mapping.map(constant.getResult(), copy);
  } else if (auto silu = dyn_cast<SiluOp>(op)) {
    Value input = mapping.lookup(silu.getInput());
    Value wide = SiluOp::create(*this, op.getLoc(), convertFloat(op.getLoc(), input, getF32Type()));
    mapping.map(silu.getResult(), convertFloat(op.getLoc(), wide, input.getType()));
  } else {
    for (Value result : clone(op, mapping)->getResults())
      result.setType(getElementTypeOrSelf(result));
  }
}

Value BodyBuilder::convertFloat(Location convertLoc, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (!value.getType().isF32())
    value = arith::ExtFOp::create(*this, convertLoc, getF32Type(), value);
  return type.isF32() ? value : arith::TruncFOp::create(*this, convertLoc, type, value);
}

void BodyBuilder::yield(ValueRange results) {
  YieldOp::create(*this, loc, results);
  eraseDeadOps(*body);

  BitVector unused(body->getNumArguments());
  size_t kept = 0;
  for (size_t index : llvm::seq(inputs.size())) {
    Value element = body->getArgument(numAccumulators + index);
    if (element.use_empty() && !keptElements.contains(element)) {
      unused.set(numAccumulators + index);
      continue;
    }
    inputs[kept] = inputs[index];
    maps[kept++] = maps[index];
  }
  inputs.truncate(kept);
  maps.truncate(kept);
  body->eraseArguments(unused);
}

ElementwiseOp BodyBuilder::createElementwise(OpBuilder &outer, Value result, Value init,
                                             Value initScale) {
  yield(result);
  SmallVector<Type> types = {init.getType()};
  if (initScale)
    types.push_back(initScale.getType());
  auto op = ElementwiseOp::create(outer, loc, types, inputs, init, initScale, getInputMaps());
  moveInto(op.getRegion());
  return op;
}

Value tile::createCopy(OpBuilder &builder, HostSizes &sizes, Value tensor, RankedTensorType type) {
  BodyBuilder body(tensor.getLoc());
  Value element = body.read(tensor, builder.getMultiDimIdentityMap(type.getRank()));
  Value init = createEmpty(builder, tensor.getLoc(), sizes, type, sizes.of(tensor));
  return body.createElementwise(builder, element, init).getResult(0);
}

Value tile::createTransposedView(OpBuilder &builder, Location loc, HostSizes &sizes, Value tensor,
                                 ArrayRef<int64_t> permutation) {
  auto type = cast<RankedTensorType>(tensor.getType());
  Value init =
      createEmpty(builder, loc, sizes, type.clone(applyPermutation(type.getShape(), permutation)),
                  applyPermutation(sizes.of(tensor), permutation));
  return linalg::TransposeOp::create(builder, loc, tensor, init, permutation)->getResult(0);
}

Value tile::createEmpty(OpBuilder &builder, Location loc, HostSizes &sizes, RankedTensorType type,
                        ArrayRef<OpFoldResult> shape) {
  return tensor::EmptyOp::create(builder, loc, type, sizes.dynamicSizes(type, shape));
}
