#include "tile/Layout/Draw.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir::tile;
using llvm::formatv;

using Table = std::vector<std::vector<std::string>>;

/// Starts each line with a line break, and aligns the cells to the right.
static std::string render(const Table &table) {
  std::map<size_t, size_t> widths;
  for (const auto &line : table)
    for (auto [column, cell] : llvm::enumerate(line))
      widths[column] = std::max(widths[column], cell.size());
  std::string text;
  for (const auto &line : table) {
    text += "\n";
    for (auto [column, cell] : llvm::enumerate(line))
      text += std::string(widths[column] - cell.size() + 2, ' ') + cell;
  }
  return text;
}

/// Labels the lines 0, 1, 2 and so on, and the columns in steps of `step`.
static std::string renderGrid(Point cells, int step,
                              llvm::function_ref<std::string(int, int)> cellAt) {
  Table table{{""}};
  for (int column = 0; column < cells[kColumn]; ++column)
    table.front().push_back(std::to_string(column * step));
  for (int line = 0; line < cells[kRow]; ++line) {
    table.push_back({std::to_string(line) + " |"});
    for (int column = 0; column < cells[kColumn]; ++column)
      table.back().push_back(cellAt(line, column * step));
  }
  return render(table);
}

static Point smaller(Point a, Point b) { return {std::min(a[0], b[0]), std::min(a[1], b[1])}; }

std::string mlir::tile::drawRegisters(const RegisterLayout &layout, Point corner) {
  corner = smaller(corner, layout.shape().value_or(Point{}));
  auto isDrawn = [&](Point p) { return p[kRow] < corner[kRow] && p[kColumn] < corner[kColumn]; };
  std::map<Point, std::string> holders;
  int lanes = count(layout.lanes);
  for (int thread = 0; thread < lanes * count(layout.warps); ++thread) {
    Point first = layout.locate(0, thread % lanes, thread / lanes);
    if (!isDrawn(first) || holders.contains(first))
      continue;
    for (int reg = 0; reg < count(layout.registers); ++reg)
      holders.emplace(first + locate(layout.registers, reg), formatv("{0}:{1}", thread, reg));
  }
  return "thread:register, by row and column" +
         renderGrid(corner, 1, [&](int row, int column) { return holders[{row, column}]; });
}

std::string mlir::tile::drawBanks(const SharedTile &tile, int banks, Point corner) {
  int contiguous = tile.layout.contiguous, width = tile.widestAccess();
  Point cells = smaller(corner, {tile.shape[1 - contiguous], tile.shape[contiguous] / width});
  auto bankAt = [&](int line, int along) {
    int offset = contiguous == kColumn ? tile.offset(line, along) : tile.offset(along, line);
    return std::to_string(offset / kBankBytes % banks);
  };
  return formatv("the first of {0} banks for each {1} bytes, by {2}", banks,
                 width * tile.elementBytes,
                 contiguous == kColumn ? "row and column" : "column and row")
             .str() +
         renderGrid(cells, width, bankAt);
}

std::string mlir::tile::drawRequest(const BankRequest &request) {
  std::map<int, std::vector<int>> phases;
  for (int lane = 0; lane < std::ssize(request.offsets); ++lane)
    phases[request.phases.phaseOf(lane)].push_back(lane);
  Table table;
  for (const auto &[phase, lanes] : phases) {
    BankRequest alone{{}, request.bytes, {request.phases.banks}};
    std::vector<std::string> cells{""};
    for (int lane : lanes) {
      int offset = request.offsets[lane];
      alone.offsets.push_back(offset);
      cells.push_back(formatv("{0}:{1}", lane, offset / kBankBytes % request.phases.banks));
    }
    cells.front() = formatv("{0} |", alone.cost().cycles);
    table.push_back(std::move(cells));
  }
  return formatv("cycles | lane:bank, for each phase of one {0}-byte access", request.bytes).str() +
         render(table);
}
