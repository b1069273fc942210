// The two ends of an expert layer: sorting the slots, and summing each token's results.

#include "KernelWriter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

struct RoutingWriter : KernelWriter {
  using KernelWriter::KernelWriter;

  void write(FusedRouteOp route) {
    Int slots = size(route.getIds(), 0) * size(route.getIds(), 1);
    Int multiprocessors(builder, MultiprocessorsOp::create(builder));
    // With no slots, one block still has the ends to write.
    enterLaunch(slots.ceilDiv(schedule.getTile()[kColumn]).min(multiprocessors).max(1));
    int bins = static_cast<int>(route.getEnds().getType().getDimSize(0)) + 1;
    Value counters = AllocOp::create(builder, SharedType::get({2, bins}, builder.getI32Type()));
    SortSlotsOp::create(builder, route.getIds(), route.getRows(), route.getEnds(),
                        route.getPositions(), route.getSlots(), counters);
  }

  /// One column of a [T, k] memref. A rank-1 memref is its own only column.
  MappedOperand column(Value memref, int64_t index) {
    auto type = cast<MemRefType>(memref.getType());
    AffineMap byToken = AffineMap::get(2, 0, builder.getAffineDimExpr(0));
    if (type.getRank() == 1)
      return {memref, byToken};
    OpFoldResult one = builder.getIndexAttr(1);
    SmallVector<OpFoldResult> offsets{builder.getIndexAttr(0), builder.getIndexAttr(index)};
    SmallVector<OpFoldResult> sizes{memref::getMixedSize(builder, builder.getLoc(), memref, 0),
                                    one},
        steps(2, one);
    auto [strides, offset] =
        memref::SubViewOp::inferResultType(type, offsets, sizes, steps).getStridesAndOffset();
    auto result = MemRefType::get({type.getDimSize(0)}, type.getElementType(),
                                  builder.getAttr<StridedLayoutAttr>(offset, strides.front()));
    return {memref::SubViewOp::create(builder, result, memref, offsets, sizes, steps), byToken};
  }

  void write(FusedCombineOp combine) {
    ShapedType places = combine.getPositions().getType();
    // An empty memref has no columns to take views of.
    if (places.getDimSize(0) == 0)
      return;
    SmallVector<MappedOperand> positions, weights;
    for (int64_t slot = 0; slot < (places.getRank() == 1 ? 1 : places.getDimSize(1)); ++slot) {
      positions.push_back(column(combine.getPositions(), slot));
      if (combine.getWeights())
        weights.push_back(column(combine.getWeights(), slot));
    }
    Int rows = size(combine.getValues(), 0);
    std::optional<Window> window = enterTilesOf(combine.getInit(), {0, 1});
    if (!window)
      return;

    AffineMap identity = builder.getMultiDimIdentityMap(2);
    Value count = rows.toI32(), zero = constant(0);
    Value sum = splat(zero, window->shape), limit = splat(count, window->shape);
    for (auto [slot, position] : llvm::enumerate(positions)) {
      SmallVector<Value> operands{sum,
                                  load({combine.getValues(), identity, position.memref}, *window)};
      if (!weights.empty())
        operands.append({load(weights[slot], *window), load(position, *window), limit});
      sum = map(operands, builder.getF32Type(), [&](ValueRange in) -> Value {
        Value term = toF32(in[1]);
        if (!weights.empty()) {
          // A skipped slot reads zeros, but its weight may be NaN.
          Value kept = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, in[3], in[4]);
          term = arith::MulFOp::create(
              builder, term, arith::SelectOp::create(builder, kept, toF32(in[2]), constant(0)));
        }
        return arith::AddFOp::create(builder, in[0], term);
      });
    }
    SmallVector<Value> values{sum};
    for (auto [index, input] : llvm::enumerate(combine.getInputs()))
      values.push_back(load({input, combine.getInputMap(index)}, *window));
    finish(values, MappedOperand{combine.getInit(), identity}, {}, *window);
  }
};

} // namespace

void mlir::tile::writeRoute(FusedRouteOp op) { RoutingWriter(op).write(op); }

void mlir::tile::writeCombine(FusedCombineOp op) { RoutingWriter(op).write(op); }
