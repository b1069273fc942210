#include "tile/Analysis/Facts.h"

#include "tile/Analysis/Kernel.h"

#include "tile/Dialect/WorkgroupOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/CheckedArithmetic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

/// Divisors are capped here, so that their products do not overflow. It also stands for zero.
constexpr int64_t kLargestDivisor = 1 << 16;

/// How many definitions an analysis follows, which bounds its time on any input.
constexpr int kMaxDepth = 12;

static int64_t powerOfTwoIn(int64_t number) { return std::gcd(number, kLargestDivisor); }

static MemRefType typeOf(Value memref) { return cast<MemRefType>(memref.getType()); }

template <typename Attr>
static Attr argumentAttr(Value value, StringRef name) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto function = argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()) : nullptr;
  return function ? function.getArgAttrOfType<Attr>(argument.getArgNumber(), name) : nullptr;
}

static int64_t promisedAlignment(Value argument, StringRef name, int64_t otherwise) {
  auto promise = argumentAttr<IntegerAttr>(argument, name);
  return promise ? powerOfTwoIn(promise.getValue().getSExtValue()) : otherwise;
}

/// The dimension of a subview's source that its dimension `dim` comes from.
static int64_t sourceDim(memref::SubViewOp subview, int64_t dim) {
  llvm::SmallBitVector kept = ~subview.getDroppedDims();
  return *std::next(kept.set_bits_begin(), dim);
}

namespace {
/// A size as its defining op states it, or else the dimension of a memref that it equals.
struct SizeSource {
  OpFoldResult size;
  Value memref;
  int64_t dim = 0;
};
} // namespace

static SizeSource traceSize(Value memref, int64_t dim) {
  MemRefType type = typeOf(memref);
  if (!type.isDynamicDim(dim))
    return {IntegerAttr::get(IndexType::get(type.getContext()), type.getDimSize(dim))};
  if (auto subview = memref.getDefiningOp<memref::SubViewOp>())
    return {subview.getMixedSizes()[sourceDim(subview, dim)]};
  if (auto view = memref.getDefiningOp<memref::ViewOp>())
    return {view.getSizes()[type.getDynamicDimIndex(dim)]};
  if (auto expand = memref.getDefiningOp<memref::ExpandShapeOp>())
    return {expand.getMixedOutputShape()[dim]};
  if (auto transpose = memref.getDefiningOp<memref::TransposeOp>())
    return traceSize(transpose.getIn(), transpose.getPermutation().getDimPosition(dim));
  if (auto cast = memref.getDefiningOp<memref::CastOp>();
      cast && isa<MemRefType>(cast.getSource().getType()))
    return traceSize(cast.getSource(), dim);
  for (Operation *user : memref.getUsers())
    if (auto shape = dyn_cast<ResultShapeOp>(user))
      return {shape.getSizes()[type.getDynamicDimIndex(dim)]};
  return {nullptr, memref, dim};
}

/// Of a `memref.dim` with a constant index.
static std::optional<SizeSource> traceDim(Value integer) {
  auto dim = integer.getDefiningOp<memref::DimOp>();
  if (!dim || !dim.getConstantIndex() || !isa<MemRefType>(dim.getSource().getType()))
    return std::nullopt;
  return traceSize(dim.getSource(), *dim.getConstantIndex());
}

static int64_t divisor(OpFoldResult integer, int depth = 0);

static int64_t divisor(const SizeSource &source, int depth) {
  if (source.size)
    return divisor(source.size, depth + 1);
  MemRefType type = typeOf(source.memref);
  if (auto collapse = source.memref.getDefiningOp<memref::CollapseShapeOp>())
    return knownSizeDivisor(collapse.getSrc(),
                            collapse.getReassociationIndices()[source.dim].back());
  if (source.dim != contiguousDim(type))
    return 1;
  return llvm::divideCeilSigned(promisedAlignment(source.memref, TileDialect::kRowAlignmentAttr, 1),
                                bytesOf(type.getElementType()));
}

static int64_t divisor(OpFoldResult integer, int depth) {
  if (std::optional<int64_t> constant = getConstantIntValue(integer))
    return powerOfTwoIn(*constant);
  auto value = cast<Value>(integer);
  if (depth > kMaxDepth)
    return 1;
  auto of = [&](Value operand) { return divisor(operand, depth + 1); };
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (scf::ForOp loop = scf::getForInductionVarOwner(value))
      return std::gcd(of(loop.getLowerBound()), of(loop.getStep()));
    auto tiles = dyn_cast<ForTilesOp>(argument.getOwner()->getParentOp());
    bool isColumn = tiles && argument.getArgNumber() == ForTilesOp::kFirstColumn;
    return isColumn ? powerOfTwoIn(tiles.getTile()[kColumn]) : 1;
  }
  if (std::optional<SizeSource> source = traceDim(value))
    return divisor(*source, depth);
  Operation *op = value.getDefiningOp();
  if (isa<arith::MulIOp>(op))
    return powerOfTwoIn(of(op->getOperand(0)) * of(op->getOperand(1)));
  if (isa<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp, arith::SelectOp>(op))
    return std::gcd(of(op->getOperands().drop_back().back()), of(op->getOperands().back()));
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return of(op->getOperand(0));
  return 1;
}

int64_t mlir::tile::knownDivisor(Value integer) { return divisor(integer); }

int64_t mlir::tile::knownSizeDivisor(Value memref, int64_t dim) {
  return divisor(traceSize(memref, dim), 0);
}

static std::optional<int64_t> maximum(Value integer, int depth);

static std::optional<int64_t> argumentMaximum(BlockArgument argument, int depth) {
  // The last multiple of `step` that is below `end`, when counting by `stride` >= `step`.
  auto last = [&](Value end, int64_t stride, int64_t step) -> std::optional<int64_t> {
    std::optional<int64_t> most = maximum(end, depth + 1);
    return most ? std::optional(llvm::divideCeilSigned(*most, stride) * stride - step) : most;
  };
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto launch = dyn_cast<LaunchOp>(owner))
    return last(launch.getBlocks(), 1, 1);
  if (scf::ForOp loop = scf::getForInductionVarOwner(argument))
    return last(loop.getUpperBound(), knownDivisor(argument), knownDivisor(argument));
  auto tiles = dyn_cast<ForTilesOp>(owner);
  if (!tiles || argument.getArgNumber() != ForTilesOp::kFirstColumn)
    return std::nullopt;
  ScheduleAttr schedule = tiles->getParentOfType<LaunchOp>().getScheduleAttr();
  int64_t width = tiles.getTile()[kColumn];
  return last(tiles.getColumns(), width * clusterShape(schedule)[kColumn], width);
}

static std::optional<int64_t> maximum(Value integer, int depth) {
  if (std::optional<int64_t> constant = getConstantIntValue(integer))
    return *constant >= 0 ? constant : std::nullopt;
  if (depth > kMaxDepth)
    return std::nullopt;
  if (auto argument = dyn_cast<BlockArgument>(integer))
    return argumentMaximum(argument, depth);
  Operation *op = integer.getDefiningOp();
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return maximum(op->getOperand(0), depth + 1);
  if (!isa<arith::AddIOp, arith::MulIOp, arith::DivUIOp, arith::RemUIOp, arith::SelectOp>(op))
    return std::nullopt;
  Value right = op->getOperands().back();
  std::optional<int64_t> a = maximum(op->getOperands().drop_back().back(), depth + 1);
  std::optional<int64_t> b = maximum(right, depth + 1);
  if (b && isa<arith::RemUIOp>(op))
    return *b - 1;
  if (!a || !b)
    return std::nullopt;
  if (isa<arith::DivUIOp>(op))
    return *a / std::max<int64_t>(1, getConstantIntValue(right).value_or(1));
  if (isa<arith::SelectOp>(op))
    return std::max(*a, *b);
  return isa<arith::AddIOp>(op) ? llvm::checkedAdd(*a, *b) : llvm::checkedMul(*a, *b);
}

std::optional<int64_t> mlir::tile::knownMaximum(Value integer) { return maximum(integer, 0); }

bool mlir::tile::isZero(Value fragment) {
  auto splat = fragment.getDefiningOp<SplatOp>();
  return splat && matchPattern(splat.getValue(), m_PosZeroFloat());
}

int mlir::tile::contiguousDim(MemRefType type) {
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  int found = -1;
  // Several strides are one only next to a dimension of size one, which is no use as a run.
  for (int dim = 0; dim < type.getRank(); ++dim)
    if (strides[dim] == 1 && (found < 0 || type.getDimSize(dim) != 1))
      found = dim;
  return found;
}

/// A power of two that divides a stride in bytes.
static int64_t strideDivisor(Value memref, int64_t dim) {
  MemRefType type = typeOf(memref);
  int64_t bytes = bytesOf(type.getElementType()), stride = type.getStridesAndOffset().first[dim];
  if (ShapedType::isStatic(stride))
    return powerOfTwoIn(powerOfTwoIn(stride) * bytes);
  if (type.getLayout().isIdentity())
    return powerOfTwoIn(strideDivisor(memref, dim + 1) * knownSizeDivisor(memref, dim + 1));
  if (auto subview = memref.getDefiningOp<memref::SubViewOp>())
    return strideDivisor(subview.getSource(), sourceDim(subview, dim));
  if (auto expand = memref.getDefiningOp<memref::ExpandShapeOp>())
    for (auto [source, dims] : llvm::enumerate(expand.getReassociationIndices()))
      if (llvm::is_contained(dims, dim))
        return strideDivisor(expand.getSrc(), static_cast<int64_t>(source));
  if (auto transpose = memref.getDefiningOp<memref::TransposeOp>())
    return strideDivisor(transpose.getIn(), transpose.getPermutation().getDimPosition(dim));
  if (auto cast = memref.getDefiningOp<memref::CastOp>();
      cast && isa<MemRefType>(cast.getSource().getType()))
    return strideDivisor(cast.getSource(), dim);
  return promisedAlignment(memref, TileDialect::kRowAlignmentAttr, bytes);
}

static int64_t addressDivisor(Value memref) {
  Operation *op = memref.getDefiningOp();
  if (!op || isa<memref::AllocOp>(op))
    return promisedAlignment(memref, TileDialect::kAddressAlignmentAttr, kVectorBytes);
  if (auto view = dyn_cast<memref::ViewOp>(op))
    return std::gcd(addressDivisor(view.getSource()), divisor(view.getByteShift()));
  if (auto subview = dyn_cast<memref::SubViewOp>(op)) {
    int64_t common = addressDivisor(subview.getSource());
    for (auto [dim, offset] : llvm::enumerate(subview.getMixedOffsets()))
      common = std::gcd(common, divisor(offset) * strideDivisor(subview.getSource(), dim));
    return common;
  }
  if (isa<memref::CastOp, memref::TransposeOp, memref::CollapseShapeOp, memref::ExpandShapeOp>(op))
    return addressDivisor(op->getOperand(0));
  return 1;
}

int mlir::tile::knownAlignment(Value memref) {
  MemRefType type = typeOf(memref);
  int64_t common = std::gcd<int64_t>(kVectorBytes, addressDivisor(memref));
  for (int dim = 0; dim < type.getRank(); ++dim)
    if (dim != contiguousDim(type))
      common = std::gcd(common, strideDivisor(memref, dim));
  return std::max(static_cast<int>(common), bytesOf(type.getElementType()));
}

int mlir::tile::knownVectorBytes(Value memref) {
  MemRefType type = typeOf(memref);
  int dim = contiguousDim(type);
  int64_t elements = dim < 0 ? 1 : knownSizeDivisor(memref, dim);
  return static_cast<int>(
      std::gcd<int64_t>(knownAlignment(memref), elements * bytesOf(type.getElementType())));
}

static std::optional<int64_t> typical(const SizeSource &source, int depth) {
  if (!source.size) {
    if (auto collapse = source.memref.getDefiningOp<memref::CollapseShapeOp>()) {
      std::optional<int64_t> product = 1;
      SmallVector<ReassociationIndices> groups = collapse.getReassociationIndices();
      for (int64_t dim : groups[source.dim]) {
        std::optional<int64_t> size = typical(traceSize(collapse.getSrc(), dim), depth + 1);
        product = product && size ? llvm::checkedMul(*product, *size) : std::nullopt;
      }
      return product;
    }
    auto shape = argumentAttr<DenseI64ArrayAttr>(source.memref, TileDialect::kTypicalShapeAttr);
    return shape && source.dim < shape.size() ? std::optional(shape[source.dim]) : std::nullopt;
  }
  if (std::optional<int64_t> constant = getConstantIntValue(source.size))
    return constant;
  auto size = cast<Value>(source.size);
  if (depth > kMaxDepth)
    return std::nullopt;
  if (std::optional<SizeSource> next = traceDim(size))
    return typical(*next, depth + 1);
  auto product = size.getDefiningOp<arith::MulIOp>();
  std::optional<int64_t> a = product ? typical({product.getLhs()}, depth + 1) : std::nullopt;
  std::optional<int64_t> b = a ? typical({product.getRhs()}, depth + 1) : std::nullopt;
  return b ? llvm::checkedMul(*a, *b) : std::nullopt;
}

std::optional<int64_t> mlir::tile::typicalSize(Value memref, int64_t dim) {
  return typical(traceSize(memref, dim), 0);
}

Value mlir::tile::underlyingMemref(Value memref) {
  while (isa_and_nonnull<ViewLikeOpInterface, memref::TransposeOp>(memref.getDefiningOp()))
    memref = memref.getDefiningOp()->getOperand(0);
  return memref;
}

BlockArgument mlir::tile::underlyingArgument(Value memref) {
  auto argument = dyn_cast<BlockArgument>(underlyingMemref(memref));
  return argument && isa<func::FuncOp>(argument.getOwner()->getParentOp()) ? argument : nullptr;
}
