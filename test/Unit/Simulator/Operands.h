// Operands for matrix products: integers so small that every format holds them exactly.

#ifndef TILE_TEST_UNIT_SIMULATOR_OPERANDS_H
#define TILE_TEST_UNIT_SIMULATOR_OPERANDS_H

#include "llvm/ADT/APFloat.h"

#include <random>

namespace mlir::tile::sim::test {

/// A row-major matrix.
struct Operand {
  Operand(int rows, int columns, unsigned seed) : columns(columns) {
    std::mt19937 random(seed);
    for (int i = 0; i < rows * columns; ++i)
      values.push_back(static_cast<float>(random() % 9) - 4);
  }

  float operator()(int row, int column) const { return values[row * columns + column]; }

  /// An element of this matrix times `right`.
  float times(const Operand &right, int row, int column) const {
    float sum = 0;
    for (int k = 0; k < columns; ++k)
      sum += (*this)(row, k) * right(k, column);
    return sum;
  }

  int columns;
  std::vector<float> values;
};

inline std::vector<uint8_t> encode(const std::vector<float> &values,
                                   const llvm::fltSemantics &format) {
  std::vector<uint8_t> bytes;
  for (float value : values) {
    llvm::APFloat number(value);
    bool isInexact = false;
    number.convert(format, llvm::APFloat::rmNearestTiesToEven, &isInexact);
    llvm::APInt bits = number.bitcastToAPInt();
    for (unsigned bit = 0; bit < bits.getBitWidth(); bit += 8)
      bytes.push_back(bits.extractBitsAsZExtValue(8, bit));
  }
  return bytes;
}

} // namespace mlir::tile::sim::test

#endif // TILE_TEST_UNIT_SIMULATOR_OPERANDS_H
