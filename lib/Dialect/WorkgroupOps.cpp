#include "tile/Dialect/WorkgroupOps.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::tile;

/// What a fragment and a shared buffer must agree in to hold the same tile.
static std::pair<Point, Type> shapeAndElement(Type type) {
  if (auto fragment = dyn_cast<FragmentType>(type))
    return {fragment.getShape(), fragment.getElementType()};
  auto buffer = cast<SharedType>(type);
  return {buffer.getShape(), buffer.getElementType()};
}

#include "tile/Dialect/GlobalAccess.cpp.inc"

#define GET_OP_CLASSES
#include "tile/Dialect/WorkgroupOps.cpp.inc"

void TileDialect::registerWorkgroupOps() {
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/WorkgroupOps.cpp.inc"
      >();
}

LogicalResult TensorMapOp::verify() {
  auto dims = llvm::to_vector(llvm::seq<int32_t>(getMemref().getType().getRank()));
  if (getBox().size() != dims.size() || !std::ranges::is_permutation(getOrder(), dims))
    return emitOpError() << "expected an order and a box for each of " << dims.size()
                         << " dimensions";
  return success();
}

static LogicalResult verifyIndexArguments(Operation *op, unsigned expected) {
  Block &body = op->getRegion(0).front();
  if (body.getNumArguments() != expected ||
      !llvm::all_of(body.getArgumentTypes(), llvm::IsaPred<IndexType>))
    return op->emitOpError() << "expected a body with " << expected << " index arguments, found ("
                             << body.getArgumentTypes() << ")";
  return success();
}

LogicalResult LaunchOp::verify() {
  if ((*this)->getParentOfType<LaunchOp>())
    return emitOpError("expected to be on the host, found it inside another launch");
  return verifyIndexArguments(*this, 1);
}

LogicalResult ForTilesOp::verify() {
  if (getTile().size() != 2 || getTile()[kRow] < 1 || getTile()[kColumn] < 1)
    return emitOpError() << "expected a tile of two positive sizes, found " << getTileAttr();
  if (!(*this)->getParentOfType<LaunchOp>())
    return emitOpError("expected to be inside a 'tile.launch'");
  return verifyIndexArguments(*this, kArguments);
}

static LogicalResult verifyWindow(GlobalAccess op, Type tile, bool mayRepeat) {
  MemRefType memref = op.getMemref().getType();
  if (std::cmp_not_equal(op.getIndices().size(), memref.getRank()))
    return op.emitOpError() << "expected " << memref.getRank() << " indices, found "
                            << op.getIndices().size();
  if (shapeAndElement(tile).second != memref.getElementType())
    return op.emitOpError() << "expected a tile of " << memref.getElementType() << ", found "
                            << tile;
  ArrayRef<int32_t> dims = op.getDims();
  if (dims.size() != 2 || op.getInBounds().size() != 2)
    return op.emitOpError("expected 2 entries in 'dims' and in 'in_bounds'");
  for (int dim : {kRow, kColumn}) {
    if (dims[dim] < -1 || dims[dim] >= memref.getRank() ||
        (dims[dim] >= 0 && dims[dim] == dims[1 - dim]))
      return op.emitOpError() << "expected 'dims' to name different dimensions of " << memref
                              << ", found " << dims;
    if (dims[dim] < 0 && !mayRepeat && op.getTileShape()[dim] != 1)
      return op.emitOpError() << "expected a repeated dimension to have size 1, found " << tile;
  }
  if (op.getGather() && (!llvm::is_contained(dims, 0) || isa<StoreOp, CopyOutOp>(op)))
    return op.emitOpError("expected 'gather' only on a read whose tile runs along dimension 0");
  return success();
}

LogicalResult SortSlotsOp::verify() {
  MemRefType ends = getEnds().getType();
  SharedType counters = getCounters().getType();
  bool dense = llvm::all_of(getOperands().drop_front().drop_back(), [](Value output) {
    return cast<MemRefType>(output.getType()).getLayout().isIdentity();
  });
  if (!dense || ends.getRank() != 1 || !counters.getElementType().isInteger(32) ||
      counters.getRows() != 2 || counters.getColumns() - 1 != ends.getDimSize(0))
    return emitOpError(
        "expected dense outputs, a static number E of ends, and 2x(E + 1) i32 counters");
  return success();
}

LogicalResult ReadOp::verify() {
  SharedType buffer = getBuffer().getType();
  auto fits = [&](int dim) {
    return llvm::is_contained({1, getType().getShape()[dim]}, buffer.getShape()[dim]);
  };
  if (!fits(kRow) || !fits(kColumn) || buffer.getElementType() != getType().getElementType())
    return emitOpError() << "expected a buffer of the result's shape and element type, found "
                         << buffer;
  return success();
}

LogicalResult RowPeakOp::verify() {
  if (!getType().getElementType().isF32())
    return emitOpError() << "expected f32 elements, found " << getType();
  return success();
}

LogicalResult LoadOp::verify() { return verifyWindow(*this, getType(), /*mayRepeat=*/true); }

LogicalResult StoreOp::verify() {
  return verifyWindow(*this, getTile().getType(), /*mayRepeat=*/true);
}

LogicalResult CopyOp::verify() {
  return verifyWindow(*this, getTile().getType(), /*mayRepeat=*/false);
}

LogicalResult CopyOutOp::verify() {
  return verifyWindow(*this, getTile().getType(), /*mayRepeat=*/false);
}

LogicalResult MmaOp::verify() {
  SharedType lhs = getLhs().getType(), rhs = getRhs().getType();
  if (lhs.getColumns() != rhs.getRows() || lhs.getElementType() != rhs.getElementType() ||
      !isa<FloatType>(lhs.getElementType()))
    return emitOpError() << "expected float operands of one type and depth, found " << lhs
                         << " and " << rhs;
  if (getType().getShape() != Point{lhs.getRows(), rhs.getColumns()} ||
      !getType().getElementType().isF32())
    return emitOpError() << "expected an accumulator of " << lhs.getRows() << "x"
                         << rhs.getColumns() << "xf32, found " << getType();
  return success();
}

LogicalResult MapOp::verifyRegions() {
  SmallVector<Type> elements;
  for (Type type : getInputs().getTypes()) {
    if (shapeAndElement(type).first != getType().getShape())
      return emitOpError() << "expected inputs of the result's shape, found " << type;
    elements.push_back(shapeAndElement(type).second);
  }
  if (!llvm::equal(getBody()->getArgumentTypes(), elements))
    return emitOpError() << "expected a body that takes (" << elements << ")";
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getNumOperands() != 1 ||
      yield.getOperand(0).getType() != getType().getElementType())
    return emitOpError() << "expected a body that yields one " << getType().getElementType();
  for (Operation &op : getBody()->without_terminator())
    if (!isScalarComputation(&op))
      return op.emitOpError("is not a scalar 'arith', 'math' or 'tile.silu' op");
  return success();
}

LogicalResult UnzipOp::verify() {
  FragmentType source = getSource().getType(), half = getType();
  if (half.getRows() != source.getRows() || 2 * half.getColumns() != source.getColumns() ||
      half.getElementType() != source.getElementType() || getColumn() > 1)
    return emitOpError() << "expected the even or odd columns of " << source << ", found " << half
                         << " from column " << getColumn();
  return success();
}

LogicalResult SliceOp::verify() {
  FragmentType source = getSource().getType(), band = getType();
  int64_t first = getRow();
  if (band.getColumns() != source.getColumns() ||
      band.getElementType() != source.getElementType() || first % band.getRows() != 0 ||
      first + band.getRows() > source.getRows())
    return emitOpError() << "expected an aligned band of " << source << ", found " << band
                         << " from row " << first;
  return success();
}
