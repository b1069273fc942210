#include "tile/Dialect/TileAttrs.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

/// Far more than a block's registers or shared memory hold.
constexpr int64_t kMaxTileElements = 1 << 20;

static ParseResult parseShape(AsmParser &parser, int &rows, int &columns, Type &element) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  if (parser.parseDimensionList(shape, /*allowDynamic=*/false) || parser.parseType(element))
    return failure();
  if (shape.size() != 2)
    return parser.emitError(location) << "expected 2 dimensions, found " << shape.size();
  rows = static_cast<int>(std::min(shape[kRow], kMaxTileElements + 1));
  columns = static_cast<int>(std::min(shape[kColumn], kMaxTileElements + 1));
  return success();
}

static void printShape(AsmPrinter &printer, int rows, int columns, Type element) {
  printer << rows << "x" << columns << "x" << element;
}

#define GET_TYPEDEF_CLASSES
#include "tile/Dialect/TileTypes.cpp.inc"

void TileDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "tile/Dialect/TileTypes.cpp.inc"
      >();
}

int mlir::tile::bytesOf(Type element) {
  return static_cast<int>(llvm::divideCeil(element.getIntOrFloatBitWidth(), 8));
}

static LogicalResult verifyTile(function_ref<InFlightDiagnostic()> emitError, int rows, int columns,
                                Type element) {
  if (rows < 1 || columns < 1 || int64_t{rows} * columns > kMaxTileElements)
    return emitError() << "expected a tile of 1 to " << kMaxTileElements << " elements";
  if (!element.isIntOrFloat() ||
      !llvm::is_contained({1U, 8U, 16U, 32U, 64U}, element.getIntOrFloatBitWidth()))
    return emitError() << "expected a float or an integer of whole bytes, found " << element;
  return success();
}

LogicalResult FragmentType::verify(function_ref<InFlightDiagnostic()> emitError, int rows,
                                   int columns, Type element, RegisterLayoutAttr layout) {
  if (layout && layout.getValue().shape() != Point{rows, columns})
    return emitError() << "expected a layout that covers each of " << rows << "x" << columns
                       << " elements once, found " << layout;
  return verifyTile(emitError, rows, columns, element);
}

LogicalResult SharedType::verify(function_ref<InFlightDiagnostic()> emitError, int rows,
                                 int columns, Type element, SharedLayoutAttr layout) {
  if (failed(verifyTile(emitError, rows, columns, element)))
    return failure();
  if (layout && !SharedTile{{rows, columns}, bytesOf(element), layout.getValue()}.isValid())
    return emitError() << "expected a layout that gives each of " << rows << "x" << columns
                       << " elements an aligned place of its own, found " << layout;
  return success();
}

SharedTile SharedType::getTile() const {
  return {getShape(), bytesOf(getElementType()),
          getLayout() ? getLayout().getValue() : SharedLayout()};
}

LogicalResult RingType::verify(function_ref<InFlightDiagnostic()> emitError, int slots,
                               ArrayRef<Type> buffers) {
  constexpr int kMaxSlots = 64;
  if (slots < 1 || slots > kMaxSlots)
    return emitError() << "expected 1 to " << kMaxSlots << " slots, found " << slots;
  for (Type buffer : buffers)
    if (!isa<SharedType>(buffer))
      return emitError() << "expected shared buffers, found " << buffer;
  return success();
}
