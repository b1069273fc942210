#include "tile/Dialect/TileAttrs.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

#include "tile/Dialect/TileEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "tile/Dialect/TileAttrs.cpp.inc"

void TileDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tile/Dialect/TileAttrs.cpp.inc"
      >();
}

/// Bounds every number of a schedule or a layout, so that their products fit an `int`.
constexpr int kMaxCount = 8192;

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   DenseI32ArrayAttr tile, DenseI32ArrayAttr warps, StringAttr,
                                   unsigned kPack, CopyEngine, CopyEngine, CopyEngine, CopyEngine,
                                   unsigned stages, unsigned producers, unsigned turns,
                                   unsigned cluster, unsigned stack, unsigned blocks, Dealing,
                                   unsigned band, unsigned rowStep, unsigned piece,
                                   unsigned buffers, ShuffleRule) {
  auto verifyList = [&](StringRef name, DenseI32ArrayAttr list, int entries) -> LogicalResult {
    if (!list)
      return success();
    if (list.size() != entries)
      return emitError() << "expected " << entries << " entries in '" << name << "', found "
                         << list.size();
    for (int entry : list.asArrayRef())
      if (entry < 1 || entry > kMaxCount)
        return emitError() << "expected the entries of '" << name << "' to be from 1 to "
                           << kMaxCount << ", found " << entry;
    return success();
  };
  unsigned largest = std::max(
      {kPack, stages, producers, turns, cluster, stack, blocks, band, rowStep, piece, buffers});
  if (largest > kMaxCount)
    return emitError() << "expected counts of at most " << kMaxCount << ", found " << largest;
  if (stack > 1 && cluster && stack != cluster)
    return emitError() << "expected a 'stack' of 1 or of the whole cluster, found " << stack;
  return success(succeeded(verifyList("tile", tile, 3)) &&
                 succeeded(verifyList("warps", warps, 2)));
}

static ParseResult parseFactors(AsmParser &parser, StringRef name, Factors &factors) {
  auto parseFactor = [&]() -> ParseResult {
    SMLoc location = parser.getCurrentLocation();
    Factor factor;
    StringRef dim;
    if (parser.parseInteger(factor.size) || parser.parseColon() || parser.parseKeyword(&dim) ||
        (dim != "same" && parser.parseInteger(factor.step)))
      return failure();
    if (!llvm::is_contained({"row", "column", "same"}, dim))
      return parser.emitError(location) << "expected 'row', 'column' or 'same', found " << dim;
    if (factor.size < 1 || factor.size > kMaxCount / count(factors) || factor.step < 0 ||
        factor.step > kMaxCount)
      return parser.emitError(location) << "expected sizes and steps of at most " << kMaxCount;
    factor.dim = dim == "column" ? kColumn : kRow;
    factors.push_back(factor);
    return success();
  };
  return failure(parser.parseKeyword(name) || parser.parseEqual() ||
                 parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseFactor));
}

static void printFactors(AsmPrinter &printer, StringRef prefix, ArrayRef<Factor> factors) {
  printer << prefix << " = [";
  llvm::interleaveComma(factors, printer, [&](Factor factor) {
    printer << factor.size << ": ";
    if (factor.step == 0)
      printer << "same";
    else
      printer << (factor.dim == kRow ? "row " : "column ") << factor.step;
  });
  printer << "]";
}

Attribute RegisterLayoutAttr::parse(AsmParser &parser, Type) {
  RegisterLayout layout;
  if (parser.parseLess() || parseFactors(parser, "register", layout.registers) ||
      parser.parseComma() || parseFactors(parser, "lane", layout.lanes) || parser.parseComma() ||
      parseFactors(parser, "warp", layout.warps) || parser.parseGreater())
    return {};
  return get(parser.getContext(), layout.simplified());
}

void RegisterLayoutAttr::print(AsmPrinter &printer) const {
  printFactors(printer, "<register", getValue().registers);
  printFactors(printer, ", lane", getValue().lanes);
  printFactors(printer, ", warp", getValue().warps);
  printer << ">";
}

Attribute SharedLayoutAttr::parse(AsmParser &parser, Type) {
  SharedLayout layout;
  auto has = [&](StringRef keyword) { return succeeded(parser.parseOptionalKeyword(keyword)); };
  auto parseMask = [&] { return parser.parseInteger(layout.swizzle.emplace_back()); };
  if (parser.parseLess())
    return {};
  if (has("column_major"))
    layout.contiguous = kRow;
  else if (parser.parseKeyword("row_major", " or 'column_major'"))
    return {};
  if ((has("panel") && parser.parseInteger(layout.panel)) ||
      (has("swizzle") && parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseMask)) ||
      (has("pad") && (parser.parseInteger(layout.padBytes) || parser.parseKeyword("every") ||
                      parser.parseInteger(layout.padEvery))) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), layout);
}

void SharedLayoutAttr::print(AsmPrinter &printer) const {
  const SharedLayout &layout = getValue();
  printer << (layout.contiguous == kRow ? "<column_major" : "<row_major");
  if (layout.panel)
    printer << " panel " << layout.panel;
  if (!layout.swizzle.empty()) {
    printer << " swizzle [";
    llvm::interleaveComma(layout.swizzle, printer);
    printer << "]";
  }
  if (layout.padBytes)
    printer << " pad " << layout.padBytes << " every " << layout.padEvery;
  printer << ">";
}
