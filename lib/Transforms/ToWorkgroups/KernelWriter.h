#ifndef TILE_TRANSFORMS_TOWORKGROUPS_KERNELWRITER_H
#define TILE_TRANSFORMS_TOWORKGROUPS_KERNELWRITER_H

#include "tile/Analysis/Kernel.h"
#include "tile/Analysis/ProductView.h"
#include "tile/Support/Int.h"

namespace mlir::tile {

/// A tile's place in a fused op's iteration space.
struct Window {
  SmallVector<Value> origin;
  /// The dimensions that the tile's rows and columns run along, or -1.
  Point dims{};
  Point shape{};
  /// Where its rows end, if that is before the operands do.
  Value rowEnd;

  /// The same place in an operand that `map` indexes.
  std::pair<SmallVector<Value>, DenseI32ArrayAttr> in(AffineMap map) const;
};

/// What the programs of all fused ops have in common.
class KernelWriter {
public:
  explicit KernelWriter(Operation *op);

protected:
  Int size(Value memref, int64_t dim);

  /// Moves the builder into a new body of `owner`.
  Block *enter(Operation *owner, unsigned indices);
  /// Returns the block's number.
  Int enterLaunch(Value blocks);
  /// Launches a block for each tile of `output`, and returns that tile. Launches nothing if there
  /// are known to be none.
  std::optional<Window> enterTilesOf(Value output, Point dims);

  Value splat(Value scalar, Point shape);
  Value zeros(Point shape);
  Value constant(double number);
  Value load(const MappedOperand &operand, const Window &window, Value columnEnd = nullptr);
  /// A `tile.map` whose body `compute` writes with this builder.
  Value map(ValueRange inputs, Type element, function_ref<Value(ValueRange)> compute);
  Value toF32(Value scalar);

  /// Applies the fused op's body to `values`, and stores its results. With a scale, quantises them,
  /// which takes a shuffle if each row is spread over several warps.
  void finish(ValueRange values, ArrayRef<MappedOperand> outputs, const MappedOperand &scale,
              const Window &window, bool rowsSpanWarps = false);

  Operation *op;
  ImplicitLocOpBuilder builder;
  ScheduleAttr schedule;
  DenseBoolArrayAttr noPromise;

private:
  void store(Value fragment, const MappedOperand &output, const Window &window);
  void quantize(Value values, const MappedOperand &output, const MappedOperand &scale,
                const Window &window);
};

void writeProduct(const ProductView &product);
void writeElementwise(ElementwiseOp op);
void writeRoute(FusedRouteOp op);
void writeCombine(FusedCombineOp op);

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_TOWORKGROUPS_KERNELWRITER_H
