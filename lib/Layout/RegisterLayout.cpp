#include "tile/Layout/RegisterLayout.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

using namespace mlir::tile;
using llvm::ArrayRef;

int mlir::tile::count(ArrayRef<Factor> factors) {
  int product = 1;
  for (Factor factor : factors)
    product *= factor.size;
  return product;
}

Point mlir::tile::locate(ArrayRef<Factor> factors, int number) {
  Point point{};
  for (Factor factor : factors) {
    point[factor.dim] += number % factor.size * factor.step;
    number /= factor.size;
  }
  return point;
}

Factors mlir::tile::splitIntoBits(ArrayRef<Factor> factors) {
  Factors bits;
  for (Factor factor : factors) {
    for (; factor.size % 2 == 0; factor.size /= 2, factor.step *= 2)
      bits.push_back({2, factor.dim, factor.step});
    if (factor.size > 1)
      bits.push_back(factor);
  }
  return bits;
}

Point RegisterLayout::locate(int reg, int lane, int warp) const {
  return tile::locate(registers, reg) + tile::locate(lanes, lane) + tile::locate(warps, warp);
}

std::optional<Point> RegisterLayout::shape() const {
  auto digits = llvm::to_vector(llvm::concat<const Factor>(registers, lanes, warps));
  llvm::erase_if(digits, [](Factor digit) { return digit.step == 0 || digit.size == 1; });
  llvm::sort(digits, [](Factor a, Factor b) { return a.step < b.step; });
  Point covered{1, 1};
  for (Factor digit : digits) {
    if (digit.step != covered[digit.dim])
      return std::nullopt;
    covered[digit.dim] *= digit.size;
  }
  return covered;
}

static Factors merge(ArrayRef<Factor> factors) {
  Factors merged;
  for (Factor factor : factors) {
    if (factor.size == 1)
      continue;
    if (factor.step == 0)
      factor.dim = kRow;
    if (!merged.empty() && merged.back().dim == factor.dim &&
        merged.back().step * merged.back().size == factor.step)
      merged.back().size *= factor.size;
    else
      merged.push_back(factor);
  }
  return merged;
}

RegisterLayout RegisterLayout::simplified() const {
  return {merge(registers), merge(lanes), merge(warps)};
}

RegisterLayout RegisterLayout::zipped() const {
  RegisterLayout wide = *this;
  for (Factor &factor : llvm::concat<Factor>(wide.registers, wide.lanes, wide.warps))
    if (factor.dim == kColumn)
      factor.step *= 2;
  wide.registers.insert(wide.registers.begin(), {2, kColumn, 1});
  return wide.simplified();
}

RegisterLayout RegisterLayout::transposed() const {
  RegisterLayout result = *this;
  for (Factor &factor : llvm::concat<Factor>(result.registers, result.lanes, result.warps))
    factor.dim = 1 - factor.dim;
  return result;
}

std::optional<RegisterLayout> RegisterLayout::band(int rows) const {
  RegisterLayout result = *this;
  for (Factor &factor : result.registers)
    if (factor.dim == kRow && factor.step != 0)
      factor.size = std::clamp(rows / factor.step, 1, factor.size);
  std::optional<Point> whole = shape(), part = result.shape();
  if (!whole || !part || (*part)[kRow] != rows || (*whole)[kRow] % rows != 0)
    return std::nullopt;
  return result.simplified();
}

int RegisterLayout::columnTeams(int teamWarps) const {
  int teams = count(warps) / teamWarps;
  std::optional<Point> whole = shape();
  if (teams <= 1 || count(warps) % teamWarps != 0 || !whole || (*whole)[kColumn] % teams != 0)
    return 1;
  Factor top = merge(warps).back();
  bool splitsColumns =
      top.dim == kColumn && top.size % teams == 0 && top.step * top.size == (*whole)[kColumn];
  return splitsColumns ? teams : 1;
}

llvm::hash_code mlir::tile::hash_value(const RegisterLayout &layout) {
  llvm::hash_code hash = llvm::hash_combine(layout.registers.size(), layout.lanes.size());
  for (Factor factor : llvm::concat<const Factor>(layout.registers, layout.lanes, layout.warps))
    hash = llvm::hash_combine(hash, factor.size, factor.dim, factor.step);
  return hash;
}

/// Each thread holds blocks of `depth` runs. At most `sideBySide` lanes follow each other along
/// `contiguous` before the next ones move along the other dimension.
static RegisterLayout blockedLayout(Point shape, int contiguous, int width, int depth,
                                    int sideBySide, Crew crew) {
  shape[kColumn] /= crew.teams;
  Point covered{1, 1};
  // Spends as much of `budget` along `dim` as divides what is left there, and returns the rest.
  auto spread = [&](Factors &factors, int dim, int budget) {
    int size = std::gcd(budget, shape[dim] / covered[dim]);
    factors.push_back({size, dim, covered[dim]});
    covered[dim] *= size;
    return budget / size;
  };
  int outer = 1 - contiguous;
  RegisterLayout layout;
  spread(layout.registers, contiguous, width);
  spread(layout.registers, outer, depth);
  int spareLanes = crew.lanes / sideBySide * spread(layout.lanes, contiguous, sideBySide);
  spareLanes = spread(layout.lanes, contiguous, spread(layout.lanes, outer, spareLanes));
  int spareWarps =
      spread(layout.warps, contiguous, spread(layout.warps, outer, crew.warps / crew.teams));
  layout.lanes.push_back({spareLanes, kRow, 0});
  layout.warps.push_back({spareWarps, kRow, 0});
  layout.warps.push_back({crew.teams, kColumn, shape[kColumn]});
  for (int dim : {contiguous, outer})
    spread(layout.registers, dim, shape[dim]);
  return layout.simplified();
}

RegisterLayout mlir::tile::coalescedLayout(Point shape, int contiguous, int width, Crew crew) {
  return blockedLayout(shape, contiguous, width, 1, crew.lanes, crew);
}

/// The lanes whose runs fill a cache line.
static int lanesOfLine(int width, int elementBytes, Crew crew) {
  constexpr int kCacheLineBytes = 128;
  return std::gcd(crew.lanes, kCacheLineBytes / (width * elementBytes));
}

RegisterLayout mlir::tile::gatheringLayout(Point shape, int contiguous, int width, int elementBytes,
                                           Crew crew) {
  return blockedLayout(shape, contiguous, width, 1, lanesOfLine(width, elementBytes, crew), crew);
}

RegisterLayout mlir::tile::transposingLayout(Point shape, int contiguous, int width,
                                             int elementBytes, Crew crew) {
  constexpr int kWidestWrite = 16;
  int runs = std::max(1, shape[kRow] * shape[kColumn] / (crew.threads() * width));
  // Lanes past a whole cache line move along the other dimension, where they fill the rest of the
  // vectors that a swizzle keeps together.
  return blockedLayout(shape, contiguous, width, std::gcd(runs, kWidestWrite / elementBytes),
                       lanesOfLine(width, elementBytes, crew), crew);
}
