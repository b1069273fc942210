#include "SizeChecks.h"

#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Shapes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// One dimension of a tensor.
struct Extent {
  Value tensor;
  size_t dim = 0;
  OpFoldResult size;
};

class SizeChecker {
public:
  explicit SizeChecker(HostSizes &sizes) : sizes(sizes) {}

  LogicalResult visit(Operation *op);

private:
  void checkNamedShapes();
  void checkConcat(tensor::ConcatOp concat);
  void checkSlice(tensor::ExtractSliceOp slice);
  void checkCast(tensor::CastOp cast);
  void checkExpand(tensor::ExpandShapeOp expand);

  void requireEqual(const Extent &found, const Extent &expected);
  void requireNonNegative(OpFoldResult size, const Twine &expectation);
  void require(OpFoldResult a, arith::CmpIPredicate predicate, OpFoldResult b,
               const Twine &expectation);

  HostSizes &sizes;
  Operation *current = nullptr;
  LogicalResult status = success();
  DenseSet<std::tuple<Value, arith::CmpIPredicate, Value>> asserted;
};

} // namespace

static constexpr auto kEqual = arith::CmpIPredicate::eq;
static constexpr auto kAtMost = arith::CmpIPredicate::sle;

static tensor::DimOp getDimOp(OpFoldResult size) {
  auto value = dyn_cast<Value>(size);
  return value ? value.getDefiningOp<tensor::DimOp>() : nullptr;
}

/// Names an extent in the caller's terms.
static std::string describe(const Extent &extent) {
  Value tensor = extent.tensor;
  size_t dim = extent.dim;
  if (tensor::DimOp dimOp = getDimOp(extent.size)) {
    tensor = dimOp.getSource();
    dim = *dimOp.getConstantIndex();
  }
  std::string text = "an intermediate size";
  if (auto argument = dyn_cast<BlockArgument>(tensor))
    text = llvm::formatv("dimension {0} of argument {1}", dim, argument.getArgNumber());
  else if (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>())
    if (auto source = dyn_cast<BlockArgument>(slice.getSource()))
      text = llvm::formatv("dimension {0} of a slice of argument {1}", dim, source.getArgNumber());
  if (std::optional<int64_t> size = getConstantIntValue(extent.size))
    text += llvm::formatv(" ({0})", *size);
  return text;
}

void SizeChecker::require(OpFoldResult a, arith::CmpIPredicate predicate, OpFoldResult b,
                          const Twine &expectation) {
  Value lhs = sizes.toValue(a), rhs = sizes.toValue(b);
  if (failed(status) || !asserted.insert({lhs, predicate, rhs}).second)
    return;
  OpBuilder &builder = sizes.getBuilder();
  Value holds = builder.createOrFold<arith::CmpIOp>(current->getLoc(), predicate, lhs, rhs);
  std::optional<int64_t> known = getConstantIntValue(holds);
  if (!known)
    cf::AssertOp::create(builder, current->getLoc(), holds, ("expected " + expectation).str());
  else if (*known == 0)
    status = emitError(current->getLoc(), "expected " + expectation);
}

void SizeChecker::requireEqual(const Extent &found, const Extent &expected) {
  require(found.size, kEqual, expected.size, describe(found) + " to equal " + describe(expected));
}

void SizeChecker::requireNonNegative(OpFoldResult size, const Twine &expectation) {
  if (!getDimOp(size))
    require(sizes.constant(0), kAtMost, size, expectation);
}

void SizeChecker::checkNamedShapes() {
  llvm::MapVector<StringRef, SmallVector<Extent>> extentsByName;
  SmallVector<NamedShape> shapes = getNamedShapes(current);
  // Sizes are compared with those of inputs, which the caller knows.
  for (bool isInput : {true, false})
    for (const NamedShape &shape : shapes)
      if (isInput == !shape.value.getDefiningOp<tensor::EmptyOp>())
        for (auto [dim, name, size] : llvm::enumerate(shape.dims, sizes.of(shape.value)))
          extentsByName[name].push_back({shape.value, dim, size});

  DenseMap<StringRef, Extent> agreed;
  for (auto &[name, extents] : extentsByName) {
    const Extent *expected =
        llvm::find_if(extents, [](const Extent &extent) { return isa<Attribute>(extent.size); });
    if (expected == extents.end())
      expected = extents.begin();
    for (const Extent &extent : extents)
      requireEqual(extent, *expected);
    agreed[name] = *expected;

    int64_t limit = getSizeLimit(name);
    std::string subject = describe(*expected);
    require(expected->size, kAtMost, sizes.constant(limit),
            subject + " to be at most " + Twine(limit));
    requireNonNegative(expected->size, subject + " to be at least 0");
  }

  for (auto [name, first, second, divisor] : kDerivedSizes) {
    if (!agreed.contains(name))
      continue;
    OpFoldResult size = agreed.at(first).size;
    std::string formula = describe(agreed.at(first));
    if (!second.empty()) {
      size = sizes.compute<arith::MulIOp>(size, agreed.at(second).size);
      formula += " times " + describe(agreed.at(second));
    }
    if (divisor != 1) {
      size = sizes.compute<arith::CeilDivSIOp>(size, sizes.constant(divisor));
      formula += llvm::formatv(" divided by {0} and rounded up", divisor);
    }
    require(agreed.at(name).size, kEqual, size, describe(agreed.at(name)) + " to equal " + formula);
  }
}

void SizeChecker::checkConcat(tensor::ConcatOp concat) {
  size_t axis = concat.getDim();
  SmallVector<OpFoldResult> whole = sizes.of(concat);
  for (Value part : concat.getInputs())
    for (auto [dim, size] : llvm::enumerate(sizes.of(part)))
      if (dim != axis)
        requireEqual({part, dim, size}, {concat, dim, whole[dim]});
  require(sizes.concatenate(concat.getInputs(), axis)[axis], kEqual, whole[axis],
          "the parts of a concatenation to add up to " + describe({concat, axis, whole[axis]}));
}

void SizeChecker::checkSlice(tensor::ExtractSliceOp slice) {
  OpFoldResult one = sizes.constant(1);
  for (auto [dim, extent, offset, size, stride] :
       llvm::enumerate(sizes.of(slice.getSource()), slice.getMixedOffsets(), slice.getMixedSizes(),
                       slice.getMixedStrides())) {
    std::string name = describe({slice.getSource(), dim, extent});
    std::string inBounds = "a slice to stay within " + name;
    require(one, kAtMost, stride, "a positive stride along " + name);
    // With these bounds the sum below cannot overflow.
    for (OpFoldResult part : {offset, size, stride}) {
      if (getDimOp(part) && part == extent)
        continue;
      requireNonNegative(part, inBounds);
      require(part, kAtMost, sizes.constant(kMaxDimension), inBounds);
    }
    OpFoldResult span = size;
    if (!isOneInteger(stride))
      span = sizes.compute<arith::AddIOp>(
          sizes.compute<arith::MulIOp>(sizes.compute<arith::SubIOp>(size, one), stride), one);
    require(sizes.compute<arith::AddIOp>(offset, span), kAtMost, extent, inBounds);
  }
}

void SizeChecker::checkCast(tensor::CastOp cast) {
  for (auto [dim, found, expected] : llvm::enumerate(sizes.of(cast.getSource()), sizes.of(cast)))
    requireEqual({cast.getSource(), dim, found}, {cast, dim, expected});
}

void SizeChecker::checkExpand(tensor::ExpandShapeOp expand) {
  for (OpFoldResult size : sizes.of(expand))
    requireNonNegative(size, "the sizes of a reshape to be at least 0");
  for (auto [dim, found, expected] : llvm::enumerate(
           sizes.of(expand.getSrc()), sizes.collapse(expand, expand.getReassociationIndices())))
    requireEqual({expand.getSrc(), dim, found}, {expand, dim, expected});
}

LogicalResult SizeChecker::visit(Operation *op) {
  current = op;
  TypeSwitch<Operation *>(op)
      .Case([&](tensor::ConcatOp concat) { checkConcat(concat); })
      .Case([&](tensor::ExtractSliceOp slice) { checkSlice(slice); })
      .Case([&](tensor::ExpandShapeOp expand) { checkExpand(expand); })
      .Case([&](tensor::CastOp cast) { checkCast(cast); })
      .Default([&](Operation *) { checkNamedShapes(); });
  return status;
}

LogicalResult tile::insertSizeChecks(Block &block, HostSizes &sizes) {
  SizeChecker checker(sizes);
  return success(llvm::all_of(block, [&](Operation &op) { return succeeded(checker.visit(&op)); }));
}
