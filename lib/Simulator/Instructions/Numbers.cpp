#include "Instructions/Numbers.h"

#include "llvm/ADT/APFloat.h"

using namespace mlir::tile::sim;
using llvm::APFloat;

Format::Format(std::string_view name, const llvm::fltSemantics &semantics)
    : name(name), bytes(static_cast<int>(APFloat::getSizeInBits(semantics) / 8)),
      semantics(semantics), values(size_t{1} << 8 * bytes) {
  for (size_t bits = 0; bits < values.size(); ++bits)
    values[bits] = APFloat(semantics, llvm::APInt(8 * bytes, bits)).convertToFloat();
}

/// Builds a format's table when it is first used.
template <const llvm::fltSemantics &(*semantics)()>
static const Format *formatOf(std::string_view name) {
  static const Format format(name, semantics());
  return &format;
}

const Format *Format::find(std::string_view name) {
  static constexpr std::pair<std::string_view, const Format *(*)(std::string_view)> kFormats[] = {
      {"f16", formatOf<APFloat::IEEEhalf>},
      {"bf16", formatOf<APFloat::BFloat>},
      {"e4m3", formatOf<APFloat::Float8E4M3FN>},
      {"e5m2", formatOf<APFloat::Float8E5M2>},
      {"e4m3fnuz", formatOf<APFloat::Float8E4M3FNUZ>},
      {"e5m2fnuz", formatOf<APFloat::Float8E5M2FNUZ>},
  };
  for (auto [known, get] : kFormats)
    if (known == name)
      return get(known);
  return nullptr;
}

uint16_t Format::encode(float value, bool saturates) const {
  APFloat number(value);
  bool isInexact = false;
  number.convert(semantics, APFloat::rmNearestTiesToEven, &isInexact);
  if (saturates && !number.isFinite() && !std::isnan(value))
    number = APFloat::getLargest(semantics, value < 0);
  return number.bitcastToAPInt().getZExtValue();
}

void Matrix::addProduct(const Matrix &a, const Matrix &b) {
  // Every instruction's width is a multiple of this, and the sums stay in vector registers.
  constexpr int kStrip = 8;
  for (int row = 0; row < rows; ++row) {
    for (int first = 0; first < columns; first += kStrip) {
      float sums[kStrip] = {};
      for (int k = 0; k < a.columns; ++k)
        for (int i = 0; i < kStrip; ++i)
          sums[i] += a.values[row * a.columns + k] * b.values[k * columns + first + i];
      for (int i = 0; i < kStrip; ++i)
        (*this)(row, first + i) += sums[i];
    }
  }
}

float (*mlir::tile::sim::findSpecialFunction(std::string_view name))(float) {
  if (name == "ex2" || name == "exp2")
    return [](float x) { return std::exp2(x); };
  if (name == "lg2" || name == "log")
    return [](float x) { return std::log2(x); };
  if (name == "rcp")
    return [](float x) { return 1 / x; };
  if (name == "rsqrt" || name == "rsq")
    return [](float x) { return 1 / std::sqrt(x); };
  if (name == "sqrt")
    return [](float x) { return std::sqrt(x); };
  if (name == "tanh")
    return [](float x) { return std::tanh(x); };
  if (name == "sin")
    return [](float x) { return std::sin(x); };
  if (name == "cos")
    return [](float x) { return std::cos(x); };
  return nullptr;
}
