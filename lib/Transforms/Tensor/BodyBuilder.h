#ifndef TILE_LIB_TRANSFORMS_TENSOR_BODYBUILDER_H
#define TILE_LIB_TRANSFORMS_TENSOR_BODYBUILDER_H

#include "HostSizes.h"
#include "tile/Dialect/FusedOps.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::tile {

/// Builds the body of a fused op, and learns the op's inputs from what the body reads.
class BodyBuilder : public OpBuilder {
public:
  explicit BodyBuilder(Location loc, unsigned numAccumulators = 0);

  Value getAccumulator(unsigned index) { return body->getArgument(index); }

  /// The element of `tensor` that `map` selects.
  Value read(Value tensor, AffineMap map);

  /// Keeps the input that `element` was read from, even if nothing uses it.
  void keep(Value element) { keptElements.insert(element); }

  /// Copies a scalar op, with one copy for equal constants and with SiLU widened to f32.
  void append(Operation &op, IRMapping &mapping);

  /// Converts between float types, with one rounding at most.
  Value convertFloat(Location convertLoc, Value value, Type type);

  /// Ends the body, and drops the ops and inputs that `results` do not need.
  void yield(ValueRange results);

  /// These three apply after `yield`.
  ArrayRef<Value> getInputs() const { return inputs; }
  ArrayAttr getInputMaps() { return getAffineMapArrayAttr(maps); }
  void moveInto(Region &region) { region.push_back(body.release()); }

  /// Yields `result` and makes the body that of a new op.
  ElementwiseOp createElementwise(OpBuilder &outer, Value result, Value init, Value initScale = {});

private:
  Location loc;
  unsigned numAccumulators;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  DenseMap<std::pair<Value, AffineMap>, Value> elements;
  DenseMap<Attribute, Value> constants;
  DenseSet<Value> keptElements;
};

/// A `tile.elementwise` that copies `tensor` to a new one of the given type.
Value createCopy(OpBuilder &builder, HostSizes &sizes, Value tensor, RankedTensorType type);

/// A `linalg.transpose`, which after fusion stands for a view.
Value createTransposedView(OpBuilder &builder, Location loc, HostSizes &sizes, Value tensor,
                           ArrayRef<int64_t> permutation);

/// A `tensor.empty` of the given type and sizes.
Value createEmpty(OpBuilder &builder, Location loc, HostSizes &sizes, RankedTensorType type,
                  ArrayRef<OpFoldResult> shape);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_BODYBUILDER_H
