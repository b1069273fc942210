#include "KernelWriter.h"

#include "tile/Dialect/Shapes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tile;

std::pair<SmallVector<Value>, DenseI32ArrayAttr> Window::in(AffineMap map) const {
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

KernelWriter::KernelWriter(Operation *op)
    : op(op), builder(op->getLoc(), op), schedule(op->getAttrOfType<ScheduleAttr>("schedule")),
      noPromise(builder.getDenseBoolArrayAttr({false, false})) {}

Int KernelWriter::size(Value memref, int64_t dim) {
  return {builder, builder.createOrFold<memref::DimOp>(memref, dim)};
}

Block *KernelWriter::enter(Operation *owner, unsigned indices) {
  return builder.createBlock(&owner->getRegion(0), {},
                             SmallVector<Type>(indices, builder.getIndexType()),
                             SmallVector<Location>(indices, op->getLoc()));
}

Int KernelWriter::enterLaunch(Value blocks) {
  auto launch = LaunchOp::create(builder, blocks, schedule, op->getAttrOfType<StringAttr>("reason"),
                                 IntegerAttr());
  return {builder, enter(launch, 1)->getArgument(0)};
}

std::optional<Window> KernelWriter::enterTilesOf(Value output, Point dims) {
  int rank = static_cast<int>(cast<MemRefType>(output.getType()).getRank());
  Window window{
      SmallVector<Value>(rank), dims, {schedule.getTile()[kRow], schedule.getTile()[kColumn]}};
  auto stepAlong = [&](int dim) {
    return llvm::is_contained(dims, dim) ? window.shape[dim == dims[kRow] ? kRow : kColumn] : 1;
  };
  Int blocks = Int::index(builder, 1);
  SmallVector<Int> tiles;
  for (int dim = 0; dim < rank; ++dim) {
    tiles.push_back(size(output, dim).ceilDiv(stepAlong(dim)));
    blocks = blocks * tiles.back();
  }
  if (blocks.known() == 0)
    return std::nullopt;

  Int rest = enterLaunch(blocks).toI32();
  for (int dim = rank - 1; dim >= 0; --dim) {
    Int count = tiles[dim].toI32();
    window.origin[dim] = (dim == 0 ? rest : rest % count).toIndex() * stepAlong(dim);
    if (dim > 0)
      rest = rest / count;
  }
  return window;
}

Value KernelWriter::splat(Value scalar, Point shape) {
  return SplatOp::create(builder, FragmentType::get(shape, scalar.getType()), scalar);
}

Value KernelWriter::constant(double number) {
  return arith::ConstantOp::create(builder, builder.getF32FloatAttr(static_cast<float>(number)));
}

Value KernelWriter::zeros(Point shape) { return splat(constant(0), shape); }

Value KernelWriter::toF32(Value scalar) {
  return scalar.getType().isF32() ? scalar
                                  : arith::ExtFOp::create(builder, builder.getF32Type(), scalar);
}

Value KernelWriter::load(const MappedOperand &operand, const Window &window, Value columnEnd) {
  auto [indices, dims] = window.in(operand.map);
  return LoadOp::create(builder, FragmentType::get(window.shape, operand.type().getElementType()),
                        operand.memref, indices, dims[kRow] < 0 ? Value() : window.rowEnd,
                        columnEnd, operand.gather, dims, noPromise);
}

void KernelWriter::store(Value fragment, const MappedOperand &output, const Window &window) {
  auto [indices, dims] = window.in(output.map);
  StoreOp::create(builder, fragment, output.memref, indices, window.rowEnd, Value(), Value(), dims,
                  noPromise);
}

Value KernelWriter::map(ValueRange inputs, Type element, function_ref<Value(ValueRange)> compute) {
  Point shape = inputs.empty() ? Point{schedule.getTile()[kRow], schedule.getTile()[kColumn]}
                               : cast<FragmentType>(inputs.front().getType()).getShape();
  auto result = MapOp::create(builder, FragmentType::get(shape, element), inputs);
  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&result.getRegion());
  for (Value input : inputs)
    body->addArgument(cast<FragmentType>(input.getType()).getElementType(), op->getLoc());
  YieldOp::create(builder, compute(body->getArguments()));
  return result;
}

void KernelWriter::finish(ValueRange values, ArrayRef<MappedOperand> outputs,
                          const MappedOperand &scale, const Window &window, bool rowsSpanWarps) {
  Block &body = op->getRegion(0).front();
  for (auto [output, yielded] : llvm::zip_equal(outputs, body.getTerminator()->getOperands())) {
    // Each output takes the whole body. What they have in common is merged later.
    Value result = map(values, yielded.getType(), [&](ValueRange elements) {
      IRMapping mapping;
      mapping.map(body.getArguments(), elements);
      for (Operation &step : body.without_terminator())
        builder.clone(step, mapping);
      return mapping.lookup(yielded);
    });
    if (scale.memref && rowsSpanWarps)
      result = ShuffleOp::create(builder, result.getType(), result);
    if (scale.memref)
      quantize(result, output, scale, window);
    else
      store(result, output, window);
  }
}

void KernelWriter::quantize(Value values, const MappedOperand &output, const MappedOperand &scale,
                            const Window &window) {
  constexpr double kSmallestPeak = 1e-10;
  auto format = cast<FloatType>(output.type().getElementType());
  double largest = APFloat::getLargest(format.getFloatSemantics()).convertToDouble();

  Window blocks = window;
  Int column(builder, window.origin[window.dims[kColumn]]);
  blocks.origin[std::exchange(blocks.dims[kColumn], -1)] = column / kScaleBlock;
  bool whole = output.type().getDimSize(1) % kScaleBlock == 0 && !output.type().isDynamicDim(1);
  Value peaks =
      RowPeakOp::create(builder, values.getType(), values,
                        whole ? column.like(kScaleBlock) : size(output.memref, 1) - column);
  Value scales = map(peaks, builder.getF32Type(), [&](ValueRange peak) -> Value {
    return arith::DivFOp::create(
        builder, arith::MaximumFOp::create(builder, peak[0], constant(kSmallestPeak)),
        constant(largest));
  });
  store(scales, scale, blocks);
  store(map({values, scales}, format,
            [&](ValueRange in) -> Value {
              Value scaled = arith::MulFOp::create(
                  builder, in[0], arith::DivFOp::create(builder, constant(1), in[1]));
              scaled = arith::MaximumFOp::create(builder, scaled, constant(-largest));
              return arith::TruncFOp::create(
                  builder, format, arith::MinimumFOp::create(builder, scaled, constant(largest)));
            }),
        output, window);
}
