// The narrow floating-point formats, and the arithmetic that the vendors' instructions share.

#ifndef TILE_SIMULATOR_INSTRUCTIONS_NUMBERS_H
#define TILE_SIMULATOR_INSTRUCTIONS_NUMBERS_H

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace llvm {
struct fltSemantics;
} // namespace llvm

namespace mlir::tile::sim {

class Format {
public:
  /// "f16", "bf16", "e4m3", "e5m2", "e4m3fnuz" or "e5m2fnuz". Null for any other name.
  static const Format *find(std::string_view name);

  std::string_view name;
  int bytes;

  /// Element `index` of a packed array.
  float decode(const std::byte *elements, int index = 0) const {
    if (bytes == 1)
      return values[std::to_integer<uint8_t>(elements[index])];
    uint16_t bits;
    std::memcpy(&bits, elements + sizeof bits * index, sizeof bits);
    return values[bits];
  }

  /// Rounds to nearest, ties to even. With `saturates`, overflow gives the largest finite value.
  uint16_t encode(float value, bool saturates) const;

  Format(std::string_view name, const llvm::fltSemantics &semantics);

private:
  const llvm::fltSemantics &semantics;
  /// By their bits.
  std::vector<float> values;
};

/// A row-major matrix of f32.
class Matrix {
public:
  Matrix(int rows, int columns)
      : rows(rows), columns(columns), values(static_cast<size_t>(rows) * columns) {}

  float &operator()(int row, int column) { return values[row * columns + column]; }

  /// Adds `a` times `b`, in f32.
  void addProduct(const Matrix &a, const Matrix &b);

private:
  int rows;
  int columns;
  std::vector<float> values;
};

inline float flushSubnormal(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

/// The function that a special-function unit approximates, by either vendor's name for it.
float (*findSpecialFunction(std::string_view name))(float);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_INSTRUCTIONS_NUMBERS_H
