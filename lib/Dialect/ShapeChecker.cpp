#include "ShapeChecker.h"

#include "tile/Dialect/Limits.h"

#include "mlir/IR/TypeUtilities.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;

LogicalResult ShapeChecker::check(const std::string &role, ShapedType type,
                                  ArrayRef<StringRef> dimNames) {
  if (type.getRank() != std::ssize(dimNames))
    return op->emitOpError() << "expects " << role << " to have shape ["
                             << llvm::join(dimNames, ", ") << "], but found " << type;
  for (auto [name, size] : llvm::zip_equal(dimNames, type.getShape())) {
    if (ShapedType::isDynamic(size))
      continue;
    int64_t limit = name == "G" ? kMaxGroups : kMaxDimension;
    if (size > limit)
      return op->emitOpError() << "expects " << name << " to be at most " << limit << ", but found "
                               << size << " in " << role;
    const KnownSize &known = knownSizes.try_emplace(name, size, role).first->second;
    if (known.size != size)
      return op->emitOpError() << "expects " << name << " to be " << known.size << " as in "
                               << known.role << ", but found " << size << " in " << role;
  }
  return success();
}

ShapeChecker &ShapeChecker::expect(const Twine &role, Value value, ArrayRef<StringRef> dimNames) {
  if (succeeded(status))
    status = check(role.str(), cast<ShapedType>(value.getType()), dimNames);
  return *this;
}

ShapeChecker &ShapeChecker::expectProduct(Value lhs, ValueRange weights, Value ends,
                                          bool transposeB) {
  expect("lhs", lhs, {"M", "K"});
  for (Value matrices : weights) {
    expect("weights", matrices, {"G", transposeB ? "N" : "K", transposeB ? "K" : "N"});
    Type expected = getElementTypeOrSelf(lhs);
    Type found = getElementTypeOrSelf(matrices);
    if (succeeded(status) && found != expected)
      status = op->emitOpError() << "expects weights of " << expected << " like lhs, but found "
                                 << found;
  }
  return expect("ends", ends, {"G"});
}
