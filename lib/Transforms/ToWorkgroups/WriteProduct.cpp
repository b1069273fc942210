// A loop over tiles, a loop over K inside it, and then the epilogue, a piece at a time.

#include "KernelWriter.h"

#include "tile/Dialect/Shapes.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Support/Branch.h"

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
        n(schedule.getTile()[1]), k(schedule.getTile()[2]),
        instruction(*targetOf(op)->findInstruction(schedule.getMma().getValue())),
        promotes(product.lhsScale.memref || instruction.losesPrecision),
        width(sumWidth(n, promotes)), cluster(clusterShape(schedule)) {}

  void write() {
    Int groups = extent(Dim::kGroup), rows = extent(Dim::kRow), columns = extent(Dim::kColumn);
    Int depth = extent(Dim::kDepth);
    llvm::for_each(product.weights, [&](MappedOperand &weights) { putGatheredDimFirst(weights); });
    putGatheredDimFirst(product.lhs);
    int height = m * cluster[kRow];
    Block *tile =
        product.ragged == Ragged::Rows
            ? enterTiles(product.ends, rows, (rows / height + groups + 1).min(rows), columns)
            : enterTiles(equalEnds(groups, rows), groups * rows, groups * rows.ceilDiv(height),
                         columns);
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
    finishTile(multiply(depth, steps, end), end);
  }

private:
  Int extent(unsigned dim) { return size(product.extent(dim).first, product.extent(dim).second); }

  SmallVector<Value> originOf(int part, int columns) {
    SmallVector<Value> moved = origin;
    moved[Dim::kColumn] = Int(builder, origin[Dim::kColumn]) + int64_t{part} * columns;
    return moved;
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

  /// Where a routing made the ends, its ids tell which weights are needed before the ends can be
  /// read.
  void prefetchWeights() {
    // About what the memory could deliver in the gap between two kernels.
    constexpr int kGapBytes = 3 << 20;
    if (product.ragged != Ragged::Rows || !targetOf(op)->hasTensorCopies)
      return;
    for (Operation *user : product.ends.getUsers())
      if (auto sort = dyn_cast<SortSlotsOp>(user); sort && sort.getEnds() == product.ends) {
        for (const MappedOperand &weights : product.copiedWeights())
          PrefetchExpertsOp::create(builder, weights.memref, sort.getIds(),
                                    kGapBytes / product.copiedWeights().size());
        return;
      }
  }

  /// The host cannot see the ends, so `mostRowTiles` is only a bound.
  Block *enterTiles(Value ends, Int rows, Int mostRowTiles, Int columns) {
    int blocks = cluster[kRow] * cluster[kColumn];
    Int resident = Int(builder, MultiprocessorsOp::create(builder)) * schedule.getBlocks() / blocks;

    enterLaunch(
        (mostRowTiles * columns.ceilDiv(int64_t{n} * cluster[kColumn])).min(resident.max(1)) *
        blocks);
    prefetchWeights();
    return enter(ForTilesOp::create(builder, ends, rows, columns, ArrayRef{m, n}),
                 ForTilesOp::kArguments);
  }

  /// `sharers` blocks of the cluster need the same window.
  Value copy(const MappedOperand &operand, const Window &window, CopyEngine engine,
             int sharers = 1) {
    Value buffer =
        AllocOp::create(builder, SharedType::get(window.shape, operand.type().getElementType()));
    auto [indices, dims] = window.in(operand.map);
    auto op = CopyOp::create(builder, operand.memref, indices, window.rowEnd, Value(),
                             operand.gather, dims, noPromise, buffer, engine);
    // The rows past a group's end only reach results that are not stored.
    op.setLooseRows(window.rowEnd != nullptr);
    op.setMulticast(sharers > 1 && engine == CopyEngine::Tensor);
    return buffer;
  }

  /// The buffers of one step along K. Each part has one of each of the weights.
  struct Operands {
    Value lhs, lhsScale;
    SmallVector<Value, 2> weights, weightScales;
    /// The latest read of `lhsScale`.
    Value rowScales;
    /// Where K is ragged: how much of it they hold.
    Value depth;
  };

  Operands copyOperands() {
    Operands buffers;
    for (int part = 0; part < n / width; ++part)
      for (auto [index, weights] : llvm::enumerate(product.weights)) {
        Window window{originOf(part, width), {Dim::kDepth, Dim::kColumn}, {k, width}};
        Value &column = window.origin[Dim::kColumn];
        if (product.zipped.memref)
          column = Int(builder, column) * 2 + static_cast<int64_t>(index) * width;
        buffers.weights.push_back(copy(product.zipped.memref ? product.zipped : weights, window,
                                       schedule.getWeightCopy(), cluster[kRow]));
      }
    buffers.lhs = copy(product.lhs, {origin, {Dim::kRow, Dim::kDepth}, {m, k}, rowEnd},
                       schedule.getLhsCopy(), cluster[kColumn]);
    if (!product.lhsScale.memref)
      return buffers;

    auto blockOf = [&](int part) {
      SmallVector<Value> block = originOf(part, width);
      for (unsigned dim : {Dim::kColumn, Dim::kDepth})
        block[dim] = Int(builder, block[dim]) / kScaleBlock;
      return block;
    };
    CopyEngine engine = std::min(schedule.getLhsCopy(), CopyEngine::Async);
    buffers.lhsScale =
        copy(product.lhsScale, {blockOf(0), {Dim::kRow, -1}, {m, 1}, rowEnd},
             schedule.getScaleCopy() == CopyEngine::Registers ? CopyEngine::Registers : engine);
    for (int part = 0; part < n / width; ++part)
      for (const MappedOperand &scales : product.weightScales)
        buffers.weightScales.push_back(
            copy(scales, {blockOf(part), {-1, Dim::kColumn}, {1, 1}}, engine));
    return buffers;
  }

  /// Zeroes what the buffers hold of other groups: in the last step, and `skipped` in the first.
  /// Returns where the group ends in them.
  Value keepRange(const Operands &buffers, Int skipped, Int end) {
    Int kept = (end.toI32() - Int(builder, origin[Dim::kDepth]).toI32()).min(k);
    Value from = skipped.toIndex(), to = kept.toIndex();
    OpBuilder::InsertionGuard guard(builder);
    enterIf(builder, (skipped > 0) | (kept < k));
    KeepOp::create(builder, buffers.lhs, kColumn, from, to);
    KeepOp::create(builder, buffers.weights.front(), kRow, from, to);
    return to;
  }

  Value accumulate(Value sum, Operands &buffers, size_t index, Value height) {
    auto mma = [&](Value onto) {
      return MmaOp::create(builder, sum.getType(), buffers.lhs, buffers.weights[index], onto,
                           height, buffers.depth, /*afresh=*/nullptr);
    };
    if (!promotes)
      return mma(sum);
    // Each step's sum starts afresh, and is then added in true f32.
    SmallVector<Value> terms{sum, mma(zeros({m, width}))};
    if (buffers.lhsScale) {
      // A thread with many rows has no registers to keep their scales from one sum to the next.
      if (index == 0 || !instruction.holdsFewRows())
        buffers.rowScales = ReadOp::create(builder, sum.getType(), buffers.lhsScale);
      terms.append(
          {buffers.rowScales, ReadOp::create(builder, sum.getType(), buffers.weightScales[index])});
    }
    return map(terms, builder.getF32Type(), [&](ValueRange in) -> Value {
      if (!buffers.lhsScale)
        return arith::AddFOp::create(builder, in[0], in[1]);
      return math::FmaOp::create(builder, in[1], arith::MulFOp::create(builder, in[2], in[3]),
                                 in[0]);
    });
  }

  SmallVector<Value> multiply(Int depth, Int steps, Int endRow) {
    // Each sum starts in registers of its own.
    SmallVector<Value> sums(product.weights.size() * (n / width));
    llvm::for_each(sums, [&](Value &sum) { sum = zeros({m, width}); });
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
    if (std::cmp_less(schedule.getRowStep(), m))
      height = endRow - Int(builder, origin[Dim::kRow]);
    auto loop = scf::ForOp::create(builder, Int::i32(builder, 0), steps.toI32(),
                                   Int::i32(builder, 1), sums);

    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    origin[Dim::kDepth] = start + Int(builder, loop.getInductionVar()).toIndex() * k;
    Operands buffers = copyOperands();
    if (product.ragged == Ragged::Depth)
      buffers.depth = keepRange(
          buffers,
          Int(builder, loop.getInductionVar()).equals(0).select((begin - start).toI32(), 0), end);
    for (auto [index, sum] : llvm::enumerate(sums))
      sum = accumulate(loop.getRegionIterArg(index), buffers, index, height);
    scf::YieldOp::create(builder, sums);
    return loop.getResults();
  }

  /// The epilogue's inputs for one piece.
  SmallVector<Value> loadInputs(const Window &window) {
    // Past the last end there is no group, and an empty window reads as zero.
    return llvm::map_to_vector(product.inputs, [&](const MappedOperand &input) {
      return load(input, window, input.find(Dim::kGroup) < 0 ? nullptr : groupColumns);
    });
  }

  void finishTile(ArrayRef<Value> sums, Int end) {
    // Each sum of zipped weights holds both values of half as many columns.
    int columns = product.zipped.memref ? width / 2 : width;
    int height = static_cast<int>(schedule.getPiece()), parts = n / columns;
    size_t sumsOfPart = sums.size() / parts;
    int pieces = m / height * parts;
    auto windowOf = [&](int piece) {
      Window window{
          originOf(piece % parts, columns), {Dim::kRow, Dim::kColumn}, {height, columns}, rowEnd};
      window.origin[Dim::kRow] = Int(builder, origin[Dim::kRow]) + int64_t{piece / parts} * height;
      return window;
    };
    bool shuffles = product.shufflesSums();
    SmallVector<Value> ahead;
    for (int piece = 0; piece < pieces; ++piece) {
      Window window = windowOf(piece);
      if (piece > 0 && piece % parts == 0)
        enterIf(builder, Int(builder, window.origin[Dim::kRow]) < end);
      SmallVector<Value> inputs = ahead.empty() ? loadInputs(window) : ahead;
      // Whole tiles come from memory and not from the cache, so they start a piece early.
      if (product.wholeTileInputBytes() && piece + 1 < pieces)
        ahead = loadInputs(windowOf(piece + 1));

      SmallVector<Value> values(sums.slice(piece % parts * sumsOfPart, sumsOfPart));
      for (Value &value : values) {
        if (height < m)
          value = SliceOp::create(builder, FragmentType::get({height, width}, builder.getF32Type()),
                                  value, int64_t{piece / parts} * height);
        if (shuffles)
          value = ShuffleOp::create(builder, value.getType(), value);
      }
      if (product.zipped.memref) {
        auto unzip = [&, pairs = values.front()](int column) {
          return UnzipOp::create(builder, FragmentType::get(window.shape, builder.getF32Type()),
                                 pairs, column);
        };
        values = {unzip(product.evenWeights), unzip(1 - product.evenWeights)};
      }
      values.append(inputs);
      finish(values, product.outputs, product.outputScale, window,
             /*rowsSpanWarps=*/!shuffles && schedule.getWarps()[kColumn] > 1);
    }
  }

  ProductView product;
  int m, n, k;
  const MatrixInstruction &instruction;
  bool promotes;
  /// A tile's columns are cut into parts of this width, which have a scale and a sum each.
  int width;
  Point cluster;
  SmallVector<Value> origin;
  /// Where rows are ragged: the end of the tile's rows, and of the columns that its group has.
  Value rowEnd, groupColumns;
};

} // namespace

void mlir::tile::writeProduct(const ProductView &product) { ProductWriter(product).write(); }
