// Which register of which thread holds each element of a two-dimensional tile.
//
// A register number, a lane number and a warp number are each read as a mixed-radix numeral, least
// significant digit first. Every digit moves along the rows or the columns by a fixed step, and an
// element's position is the sum of those moves. The accumulator of a 16x8 matrix instruction is
//
//   register = [2: column 1, 2: row 8], lane = [4: column 2, 8: row 1]
//
// so register 3 of lane 6, whose digits are (1, 1) and (2, 1), holds row 8 + 1, column 1 + 4.
// Radices need not be powers of two, which is what tiles of 96 or 208 rows need. A digit whose step
// is zero gives several threads a copy of the same element.

#ifndef TILE_LAYOUT_REGISTERLAYOUT_H
#define TILE_LAYOUT_REGISTERLAYOUT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"

#include <array>
#include <optional>

namespace mlir::tile {

constexpr int kRow = 0;
constexpr int kColumn = 1;

/// A position in a tile, or a tile's shape, indexed by `kRow` and `kColumn`.
using Point = std::array<int, 2>;

inline Point operator+(Point a, Point b) { return {a[0] + b[0], a[1] + b[1]}; }

/// One digit: it takes `size` values, and each moves `step` elements along `dim`.
struct Factor {
  int size = 1;
  int dim = kRow;
  int step = 0;
  bool operator==(const Factor &) const = default;
};

using Factors = llvm::SmallVector<Factor, 4>;

/// How many numbers the digits can spell.
int count(llvm::ArrayRef<Factor> factors);

/// Where the digits of `number` lead.
Point locate(llvm::ArrayRef<Factor> factors, int number);

/// The same mapping with every even radix split into twos, low digits first.
Factors splitIntoBits(llvm::ArrayRef<Factor> factors);

struct RegisterLayout {
  Factors registers;
  Factors lanes;
  Factors warps;
  bool operator==(const RegisterLayout &) const = default;

  Point locate(int reg, int lane, int warp) const;

  /// The shape that the digits tile without gap or overlap, if they do.
  std::optional<Point> shape() const;

  /// The same mapping with the fewest digits, so that equal mappings compare equal.
  RegisterLayout simplified() const;

  RegisterLayout transposed() const;

  /// Twice as wide: each column becomes a pair, which neighbouring registers hold.
  RegisterLayout zipped() const;

  /// The layout of any aligned band of `rows` rows, if each thread finds its part of every band in
  /// its own registers.
  std::optional<RegisterLayout> band(int rows) const;

  /// Into how many equal runs of `teamWarps` consecutive warps the tile's columns divide, each run
  /// holding one range of them. One if they do not.
  int columnTeams(int teamWarps) const;
};

llvm::hash_code hash_value(const RegisterLayout &layout); // NOLINT(readability-identifier-naming)

/// The threads that share a tile.
struct Crew {
  int lanes = 32;
  int warps = 1;
  /// Equal runs of warps, each of which keeps to its own range of columns.
  int teams = 1;
  int threads() const { return lanes * warps; }
};

/// The layout in which each thread holds runs of `width` elements along `contiguous`, and
/// neighbouring lanes hold neighbouring runs.
RegisterLayout coalescedLayout(Point shape, int contiguous, int width, Crew crew);

/// The same for rows that are looked up. Neighbouring lanes cover one cache line and no more, which
/// leaves each thread the fewest rows.
RegisterLayout gatheringLayout(Point shape, int contiguous, int width, int elementBytes, Crew crew);

/// The same for a tile that is written to shared memory in the other order. Each thread holds
/// neighbouring runs as well, which it transposes in its registers.
RegisterLayout transposingLayout(Point shape, int contiguous, int width, int elementBytes,
                                 Crew crew);

} // namespace mlir::tile

#endif // TILE_LAYOUT_REGISTERLAYOUT_H
