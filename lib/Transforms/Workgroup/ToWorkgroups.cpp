// Writes each fused op as the plain program that one block runs.

#include "tile/Analysis/ElementwiseTiling.h"
#include "tile/Analysis/Facts.h"
#include "tile/Analysis/Kernel.h"
#include "tile/Support/Int.h"
#include "tile/Transforms/WorkgroupPasses.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILETOWORKGROUPS
#include "tile/Transforms/WorkgroupPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

/// A tile's place in a fused op's iteration space.
struct Window {
  SmallVector<Value> origin;
  /// The dimensions that the tile's rows and columns run along, or -1.
  Point dims;

  /// The same place in an operand that `map` indexes.
  std::pair<SmallVector<Value>, DenseI32ArrayAttr> in(AffineMap map) const {
    SmallVector<Value> indices;
    Point operandDims{-1, -1};
    for (int result = 0, end = static_cast<int>(map.getNumResults()); result < end; ++result) {
      int dim = static_cast<int>(map.getDimPosition(result));
      indices.push_back(origin[dim]);
      if (llvm::is_contained(dims, dim))
        operandDims[dims[kRow] == dim ? kRow : kColumn] = result;
    }
    return {indices, DenseI32ArrayAttr::get(map.getContext(), operandDims)};
  }
};

/// What products and elementwise ops have in common.
class KernelWriter {
public:
  explicit KernelWriter(Operation *op)
      : op(op), builder(op->getLoc(), op), schedule(op->getAttrOfType<ScheduleAttr>("schedule")),
        noPromise(builder.getDenseBoolArrayAttr({false, false})) {}

protected:
  Int size(Value memref, int64_t dim) {
    return {builder, builder.createOrFold<memref::DimOp>(memref, dim)};
  }

  /// Moves the builder into a new body of `owner`.
  Block *enter(Operation *owner, unsigned indices) {
    return builder.createBlock(&owner->getRegion(0), {},
                               SmallVector<Type>(indices, builder.getIndexType()),
                               SmallVector<Location>(indices, op->getLoc()));
  }

  /// Returns the block's number.
  Int enterLaunch(Value blocks) {
    auto launch = LaunchOp::create(builder, blocks, schedule,
                                   op->getAttrOfType<StringAttr>("reason"), IntegerAttr());
    return {builder, enter(launch, 1)->getArgument(0)};
  }

  Value load(Value memref, AffineMap map, const Window &window, Point shape, Value rowEnd = nullptr,
             Value columnEnd = nullptr) {
    auto [indices, dims] = window.in(map);
    return LoadOp::create(builder, FragmentType::get(shape, getElementTypeOrSelf(memref)), memref,
                          indices, rowEnd, columnEnd, Value(), dims, noPromise);
  }

  /// Applies the fused op's body to `values`, and stores the result.
  void finish(ValueRange values, Value output, AffineMap map, const Window &window, Point shape,
              Value rowEnd = nullptr) {
    auto result =
        MapOp::create(builder, FragmentType::get(shape, getElementTypeOrSelf(output)), values);
    IRMapping mapping;
    op->getRegion(0).cloneInto(&result.getRegion(), mapping);
    auto [indices, dims] = window.in(map);
    StoreOp::create(builder, result, output, indices, rowEnd, Value(), Value(), dims, noPromise);
  }

  Operation *op;
  ImplicitLocOpBuilder builder;
  ScheduleAttr schedule;
  DenseBoolArrayAttr noPromise;
};

class ProductWriter : KernelWriter {
public:
  explicit ProductWriter(FusedGemmOp product)
      : KernelWriter(product), product(product), maps(product.getOperandMaps()),
        m(schedule.getTile()[0]), n(schedule.getTile()[1]), k(schedule.getTile()[2]) {}

  void write() {
    Value weights = product.getWeights().front();
    Int groups = size(weights, 0), rows = size(product.getLhs(), 0);
    Int columns = size(weights, product.getTransposeB() ? 1 : 2);
    Int steps = size(product.getLhs(), 1).ceilDiv(k);

    // The host cannot see the ends, so it counts one partly filled tile for each group.
    int cluster = static_cast<int>(schedule.getCluster());
    Int mostTiles = (rows / m + groups + 1).min(rows) * columns.ceilDiv(int64_t{n} * cluster);
    Int resident =
        Int(builder, MultiprocessorsOp::create(builder)) * schedule.getBlocks() / cluster;
    enterLaunch(mostTiles.min(resident.max(1)) * cluster);

    Block *tile =
        enter(ForTilesOp::create(builder, product.getEnds(), rows, columns, ArrayRef{m, n}),
              ForTilesOp::kArguments);
    auto argument = [&](unsigned index) { return Int(builder, tile->getArgument(index)); };
    Int row = argument(ForTilesOp::kFirstRow), rowEnd = argument(ForTilesOp::kEndRow);
    Int inGroup = argument(ForTilesOp::kGroup) < groups;
    origin = {argument(ForTilesOp::kGroup), row, argument(ForTilesOp::kFirstColumn), Value()};

    SmallVector<Value> sums = multiply(inGroup.select(steps, 0), rowEnd);
    Value groupColumns = inGroup.select(columns, 0);
    int piece = static_cast<int>(schedule.getPiece());
    for (int first = 0; first < m; first += piece) {
      origin[FusedGemmOp::kRow] = row + first;
      if (first > 0)
        builder.setInsertionPointToStart(
            scf::IfOp::create(builder, row + first < rowEnd, /*withElseRegion=*/false).thenBlock());
      finishPiece(sums, first, piece, rowEnd, groupColumns);
    }
  }

private:
  Value copy(OpOperand &operand, Point dims, Point shape, CopyEngine engine, Value rowEnd) {
    Value buffer =
        AllocOp::create(builder, SharedType::get(shape, getElementTypeOrSelf(operand.get())));
    auto [indices, memrefDims] = Window{origin, dims}.in(maps[operand.getOperandNumber()]);
    auto op = CopyOp::create(builder, operand.get(), indices, rowEnd, Value(), Value(), memrefDims,
                             ArrayRef{false, false}, buffer, engine);
    // The rows past a group's end only reach results that are not stored.
    op.setLooseRows(rowEnd != nullptr);
    op.setMulticast(rowEnd && schedule.getCluster() > 1);
    return buffer;
  }

  SmallVector<Value> multiply(Int steps, Int rowEnd) {
    Value zero = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
    SmallVector<Value> sums(
        product.getWeights().size(),
        SplatOp::create(builder, FragmentType::get({m, n}, zero.getType()), zero));
    if (steps.known() == 0)
      return sums;
    Value height;
    if (std::cmp_less(schedule.getRowStep(), m))
      height = rowEnd - Int(builder, origin[FusedGemmOp::kRow]);
    auto loop = scf::ForOp::create(builder, Int::i32(builder, 0), steps.toI32(),
                                   Int::i32(builder, 1), sums);

    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    origin[FusedGemmOp::kDepth] = Int(builder, loop.getInductionVar()).toIndex() * k;
    Value lhs = copy(product.getLhsMutable(), {FusedGemmOp::kRow, FusedGemmOp::kDepth}, {m, k},
                     schedule.getLhsCopy(), rowEnd);
    SmallVector<Value> buffers;
    for (OpOperand &weights : product.getWeightsMutable())
      buffers.push_back(copy(weights, {FusedGemmOp::kDepth, FusedGemmOp::kColumn}, {k, n},
                             schedule.getWeightCopy(), nullptr));
    for (auto [sum, rhs, before] : llvm::zip_equal(sums, buffers, loop.getRegionIterArgs()))
      sum = MmaOp::create(builder, before.getType(), lhs, rhs, before, height);
    scf::YieldOp::create(builder, sums);
    return loop.getResults();
  }

  void finishPiece(ArrayRef<Value> sums, int first, int height, Value rowEnd, Value groupColumns) {
    Window window{origin, {FusedGemmOp::kRow, FusedGemmOp::kColumn}};
    Point shape{height, n};
    SmallVector<Value> values(sums);
    if (height < m)
      for (Value &value : values)
        value =
            SliceOp::create(builder, FragmentType::get(shape, builder.getF32Type()), value, first);
    for (OpOperand &input : product.getInputsMutable()) {
      AffineMap map = maps[input.getOperandNumber()];
      // Past the last end there is no group, and an empty window reads as zero.
      values.push_back(load(input.get(), map, window, shape,
                            map.isFunctionOfDim(FusedGemmOp::kRow) ? rowEnd : nullptr,
                            map.isFunctionOfDim(FusedGemmOp::kGroup) ? groupColumns : nullptr));
    }
    finish(values, product.getInit(), maps.back(), window, shape, rowEnd);
  }

  FusedGemmOp product;
  SmallVector<AffineMap> maps;
  int m, n, k;
  SmallVector<Value> origin;
};

class ElementwiseWriter : KernelWriter {
public:
  explicit ElementwiseWriter(ElementwiseOp op)
      : KernelWriter(op), tiling(op), operands(op->getOperands()), maps(op.getOperandMaps()) {}

  void write() {
    if (tiling.flat)
      flatten();
    Point shape{schedule.getTile()[kRow], schedule.getTile()[kColumn]};
    auto stepAlong = [&](int dim) {
      return dim == tiling.dims[kRow]      ? shape[kRow]
             : dim == tiling.dims[kColumn] ? shape[kColumn]
                                           : 1;
    };
    int rank = static_cast<int>(maps.back().getNumDims());
    Int blocks = Int::index(builder, 1);
    SmallVector<Int> tiles;
    for (int dim = 0; dim < rank; ++dim) {
      tiles.push_back(size(operands.back(), dim).ceilDiv(stepAlong(dim)));
      blocks = blocks * tiles.back();
    }
    if (blocks.known() == 0)
      return;

    Int rest = enterLaunch(blocks).toI32();
    Window window{SmallVector<Value>(rank), tiling.dims};
    for (int dim = rank - 1; dim >= 0; --dim) {
      Int count = tiles[dim].toI32();
      window.origin[dim] = (dim == 0 ? rest : rest % count).toIndex() * stepAlong(dim);
      if (dim > 0)
        rest = rest / count;
    }
    SmallVector<Value> values;
    for (auto [input, map] : llvm::zip(llvm::drop_end(operands), maps))
      values.push_back(load(input, map, window, shape));
    finish(values, operands.back(), maps.back(), window, shape);
  }

private:
  void flatten() {
    SmallVector<ReassociationIndices> all{
        llvm::to_vector<2>(llvm::seq<int64_t>(maps.back().getNumDims()))};
    for (auto [operand, map] : llvm::zip_equal(operands, maps)) {
      bool isScalar = map.getNumResults() == 0;
      if (!isScalar)
        operand = memref::CollapseShapeOp::create(builder, operand, all);
      map = isScalar ? AffineMap::get(1, 0, op->getContext()) : builder.getDimIdentityMap();
    }
    tiling.dims = {-1, 0};
  }

  ElementwiseTiling tiling;
  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
};

struct ToWorkgroups : tile::impl::TileToWorkgroupsBase<ToWorkgroups> {
  void runOnOperation() override {
    WalkResult result = getOperation().walk([](Operation *op) -> WalkResult {
      if (!isa<FusedGemmOp, ElementwiseOp>(op))
        return success();
      auto schedule = op->getAttrOfType<ScheduleAttr>("schedule");
      if (op->getNumResults() != 0 || !isComplete(schedule) || !schedule.getTile() ||
          (isa<FusedGemmOp>(op) && !schedule.getPiece()))
        return op->emitOpError("expected memrefs and a complete schedule; run --tile-bufferize and "
                               "--tile-select-schedule first");
      if (auto product = dyn_cast<FusedGemmOp>(op))
        ProductWriter(product).write();
      else
        ElementwiseWriter(cast<ElementwiseOp>(op)).write();
      op->erase();
      return success();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
