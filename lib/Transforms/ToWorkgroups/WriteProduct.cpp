// A loop over tiles, a loop over K inside it, and then the epilogue, a piece at a time.

#include "KernelWriter.h"

#include "tile/Dialect/Shapes.h"
#include "tile/Dialect/TensorOps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tile;
using Dim = FusedGemmOp::Dim;
using Ragged = ProductView::Ragged;

namespace {

class ProductWriter : KernelWriter {
public:
  explicit ProductWriter(ProductView view)
      : KernelWriter(view.op), product(std::move(view)), m(schedule.getTile()[0]),
        n(schedule.getTile()[1]), k(schedule.getTile()[2]) {}

  void write() {
    Int groups = extent(Dim::kGroup), rows = extent(Dim::kRow), columns = extent(Dim::kColumn);
    Int depth = extent(Dim::kDepth);
    llvm::for_each(product.weights, [&](MappedOperand &weights) { putGatheredDimFirst(weights); });
    putGatheredDimFirst(product.lhs);
    Block *tile =
        product.ragged == Ragged::Rows
            ? enterTiles(product.ends, rows, (rows / m + groups + 1).min(rows), columns)
            : enterTiles(equalEnds(groups, rows), groups * rows, groups * rows.ceilDiv(m), columns);
    auto argument = [&](unsigned index) { return Int(builder, tile->getArgument(index)); };
    Int group = argument(ForTilesOp::kGroup), row = argument(ForTilesOp::kFirstRow);
    Int end = argument(ForTilesOp::kEndRow), steps = depth.ceilDiv(k);
    if (product.ragged == Ragged::Rows) {
      rowEnd = end;
      Int inGroup = group < groups;
      groupColumns = inGroup.select(columns, 0);
      steps = inGroup.select(steps, 0);
    } else {
      // Each matrix of the batch is a group. Rounding changes nothing but what can be proved.
      row = ((row - group * rows).toI32() / m).toIndex() * m;
      end = rows;
    }
    origin = {group, row, argument(ForTilesOp::kFirstColumn), Value()};
    SmallVector<Value> sums = multiply(depth, steps);

    int piece = static_cast<int>(schedule.getPiece());
    for (int first = 0; first < m; first += piece) {
      origin[Dim::kRow] = row + first;
      if (first > 0)
        enterIf(row + first < end);
      finishPiece(sums, first, piece);
    }
  }

private:
  Int extent(unsigned dim) { return size(product.extent(dim).first, product.extent(dim).second); }

  void enterIf(Int condition) {
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, condition, /*withElseRegion=*/false).thenBlock());
  }

  /// A window looks up its memref's first dimension.
  void putGatheredDimFirst(MappedOperand &operand) {
    if (!operand.gather || operand.find(operand.gatheredDim) == 0)
      return;
    AffineMap swap = AffineMap::getPermutationMap(ArrayRef<unsigned>{1, 0}, op->getContext());
    operand.memref = memref::TransposeOp::create(builder, operand.memref, AffineMapAttr::get(swap));
    operand.map = swap.compose(operand.map);
  }

  Value equalEnds(Int groups, Int rows) {
    std::optional<int64_t> count = groups.known();
    auto type = MemRefType::get({count.value_or(ShapedType::kDynamic)}, builder.getI64Type());
    return EqualEndsOp::create(builder, type, rows, count ? Value() : groups);
  }

  /// The host cannot see the ends, so `mostRowTiles` is only a bound.
  Block *enterTiles(Value ends, Int rows, Int mostRowTiles, Int columns) {
    int cluster = static_cast<int>(schedule.getCluster());
    Int resident =
        Int(builder, MultiprocessorsOp::create(builder)) * schedule.getBlocks() / cluster;
    enterLaunch((mostRowTiles * columns.ceilDiv(int64_t{n} * cluster)).min(resident.max(1)) *
                cluster);
    return enter(ForTilesOp::create(builder, ends, rows, columns, ArrayRef{m, n}),
                 ForTilesOp::kArguments);
  }

  CopyOp copy(const MappedOperand &operand, const Window &window, CopyEngine engine) {
    Value buffer =
        AllocOp::create(builder, SharedType::get(window.shape, operand.type().getElementType()));
    auto [indices, dims] = window.in(operand.map);
    auto op = CopyOp::create(builder, operand.memref, indices, window.rowEnd, Value(),
                             operand.gather, dims, noPromise, buffer, engine);
    // The rows past a group's end only reach results that are not stored.
    op.setLooseRows(window.rowEnd != nullptr);
    return op;
  }

  /// The buffers of one step along K.
  struct Operands {
    Value lhs, lhsScale;
    SmallVector<Value, 2> weights, weightScales;
  };

  Operands copyOperands() {
    Operands buffers;
    for (const MappedOperand &weights : product.weights)
      buffers.weights.push_back(
          copy(weights, {origin, {Dim::kDepth, Dim::kColumn}, {k, n}}, schedule.getWeightCopy())
              .getTile());
    CopyOp lhs = copy(product.lhs, {origin, {Dim::kRow, Dim::kDepth}, {m, k}, rowEnd},
                      schedule.getLhsCopy());
    lhs.setMulticast(schedule.getCluster() > 1 && schedule.getLhsCopy() == CopyEngine::Tensor);
    buffers.lhs = lhs.getTile();
    if (!product.lhsScale.memref)
      return buffers;

    SmallVector<Value> block = origin;
    for (unsigned dim : {Dim::kColumn, Dim::kDepth})
      block[dim] = Int(builder, block[dim]) / kScaleBlock;
    CopyEngine engine = std::min(schedule.getLhsCopy(), CopyEngine::Async);
    buffers.lhsScale =
        copy(product.lhsScale, {block, {Dim::kRow, -1}, {m, 1}, rowEnd}, engine).getTile();
    for (const MappedOperand &scales : product.weightScales)
      buffers.weightScales.push_back(
          copy(scales, {block, {-1, Dim::kColumn}, {1, 1}}, engine).getTile());
    return buffers;
  }

  /// Zeroes what the buffers hold of other groups, in the first and the last step.
  void keepRange(const Operands &buffers, Int begin, Int end) {
    Int first(builder, origin[Dim::kDepth]), from = begin - first, to = end - first;
    OpBuilder::InsertionGuard guard(builder);
    enterIf((from > 0) | (to < k));
    KeepOp::create(builder, buffers.lhs, kColumn, from, to);
    KeepOp::create(builder, buffers.weights.front(), kRow, from, to);
  }

  Value accumulate(Value sum, const Operands &buffers, size_t index, Value zero, Value height) {
    auto mma = [&](Value onto) {
      return MmaOp::create(builder, sum.getType(), buffers.lhs, buffers.weights[index], onto,
                           height);
    };
    if (!buffers.lhsScale &&
        !targetOf(op)->findInstruction(schedule.getMma().getValue())->losesPrecision)
      return mma(sum);
    // Each step's sum starts afresh, and is then added in true f32.
    SmallVector<Value> terms{sum, mma(zero)};
    if (buffers.lhsScale)
      for (Value scale : {buffers.lhsScale, buffers.weightScales[index]})
        terms.push_back(ReadOp::create(builder, sum.getType(), scale));
    return map(terms, builder.getF32Type(), [&](ValueRange in) -> Value {
      if (!buffers.lhsScale)
        return arith::AddFOp::create(builder, in[0], in[1]);
      return math::FmaOp::create(builder, in[1], arith::MulFOp::create(builder, in[2], in[3]),
                                 in[0]);
    });
  }

  SmallVector<Value> multiply(Int depth, Int steps) {
    Value zero = zeros({m, n});
    SmallVector<Value> sums(product.weights.size(), zero);
    if (depth.known() == 0 && product.ragged != Ragged::Depth)
      return sums;
    Int start = depth.like(0), begin = start, end = depth;

    if (product.ragged == Ragged::Depth) {
      auto range = GroupRangeOp::create(builder, builder.getIndexType(), builder.getIndexType(),
                                        product.ends, origin[Dim::kGroup], depth);
      begin = {builder, range.getBegin()};
      end = {builder, range.getEnd()};
      // Copies along K must start on a vector, which may be inside the group before.
      bool runsAlongDepth =
          product.lhs.runsAlong(Dim::kDepth) || product.weights.front().runsAlong(Dim::kDepth);
      int unit = runsAlongDepth ? kVectorBytes / bytesOf(product.lhs.type().getElementType()) : 1;
      start = begin / unit * unit;
      steps = (begin < end).select((end - start).ceilDiv(k), 0);
    }
    Value height;
    if (rowEnd && std::cmp_less(schedule.getRowStep(), m))
      height = Int(builder, rowEnd) - Int(builder, origin[Dim::kRow]);
    auto loop = scf::ForOp::create(builder, Int::i32(builder, 0), steps.toI32(),
                                   Int::i32(builder, 1), sums);

    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    origin[Dim::kDepth] = start + Int(builder, loop.getInductionVar()).toIndex() * k;
    Operands buffers = copyOperands();
    if (product.ragged == Ragged::Depth)
      keepRange(buffers, begin, end);
    for (auto [index, sum] : llvm::enumerate(sums))
      sum = accumulate(loop.getRegionIterArg(index), buffers, index, zero, height);
    scf::YieldOp::create(builder, sums);
    return loop.getResults();
  }

  void finishPiece(ArrayRef<Value> sums, int first, int height) {
    Window window{origin, {Dim::kRow, Dim::kColumn}, {height, n}, rowEnd};
    SmallVector<Value> values(sums);
    if (height < m)
      for (Value &value : values)
        value = SliceOp::create(builder, FragmentType::get(window.shape, builder.getF32Type()),
                                value, first);
    // Past the last end there is no group, and an empty window reads as zero.
    for (const MappedOperand &input : product.inputs)
      values.push_back(load(input, window, input.find(Dim::kGroup) < 0 ? nullptr : groupColumns));
    finish(values, product.outputs, product.outputScale, window);
  }

  ProductView product;
  int m, n, k;
  SmallVector<Value> origin;
  /// Where rows are ragged: the end of the tile's rows, and of the columns that its group has.
  Value rowEnd, groupColumns;
};

} // namespace

void mlir::tile::writeProduct(const ProductView &product) { ProductWriter(product).write(); }
