// Fills, copies and compares tensors on the host.

#include "tile/Tools/Harness.h"

#include "tile/Runtime/Types.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::runtime;

/// Null for an integer.
static const llvm::fltSemantics *floatSemantics(ElementType type) {
  switch (type) {
  case ElementType::F16:
    return &APFloat::IEEEhalf();
  case ElementType::BF16:
    return &APFloat::BFloat();
  case ElementType::F32:
    return &APFloat::IEEEsingle();
  case ElementType::F64:
    return &APFloat::IEEEdouble();
  case ElementType::F8E4M3FN:
    return &APFloat::Float8E4M3FN();
  case ElementType::F8E5M2:
    return &APFloat::Float8E5M2();
  case ElementType::F8E4M3FNUZ:
    return &APFloat::Float8E4M3FNUZ();
  case ElementType::F8E5M2FNUZ:
    return &APFloat::Float8E5M2FNUZ();
  default:
    return nullptr;
  }
}

/// Calls `body` with a zero of the signed integer type that is as wide as `type`.
template <typename Body>
static void withBitsOf(ElementType type, Body body) {
  switch (elementBytes(type)) {
  case 1:
    return body(int8_t());
  case 2:
    return body(int16_t());
  case 4:
    return body(int32_t());
  default:
    return body(int64_t());
  }
}

template <typename Bits>
static MutableArrayRef<Bits> elementsOf(ReferenceTensor &tensor) {
  return {reinterpret_cast<Bits *>(tensor.bytes.data()), tensor.bytes.size() / sizeof(Bits)};
}

template <typename Bits>
static ArrayRef<Bits> elementsOf(const ReferenceTensor &tensor) {
  return {reinterpret_cast<const Bits *>(tensor.bytes.data()), tensor.bytes.size() / sizeof(Bits)};
}

std::vector<int64_t> Storage::strides(ArrayRef<int64_t> shape) const {
  std::vector<size_t> innermostFirst(shape.size());
  std::iota(innermostFirst.rbegin(), innermostFirst.rend(), 0);
  if (order == Order::ColumnMajor)
    std::reverse(innermostFirst.begin(), innermostFirst.end());
  if (order == Order::Transposed && shape.size() >= 2)
    std::swap(innermostFirst[0], innermostFirst[1]);
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (size_t dim : innermostFirst) {
    strides[dim] = stride;
    stride *= shape[dim] + (dim == innermostFirst[0] ? padding : 0);
  }
  return strides;
}

size_t tile::countBytes(const runtime::TensorType &type) {
  uint64_t bytes = elementBytes(type.element);
  for (int64_t size : type.shape)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  if (bytes >> 40)
    throw Error(typeName(type.element, type.shape) + " takes more than the limit of 1 TiB");
  return bytes;
}

template <typename Bits>
static void copyDimensions(ArrayRef<int64_t> shape, Bits *to, const int64_t *toStrides,
                           const Bits *from, const int64_t *fromStrides) {
  if (shape.empty()) {
    *to = *from;
    return;
  }
  for (int64_t index = 0; index < shape[0]; ++index, to += *toStrides, from += *fromStrides) {
    if (shape.size() == 1)
      *to = *from;
    else
      copyDimensions(shape.drop_front(), to, toStrides + 1, from, fromStrides + 1);
  }
}

void tile::copyElements(const runtime::TensorType &type, std::byte *to, ArrayRef<int64_t> toStrides,
                        const std::byte *from, ArrayRef<int64_t> fromStrides) {
  withBitsOf(type.element, [&]<typename Bits>(Bits) {
    copyDimensions(type.shape, reinterpret_cast<Bits *>(to), toStrides.data(),
                   reinterpret_cast<const Bits *>(from), fromStrides.data());
  });
}

ReferenceTensor tile::randomTensor(runtime::TensorType type, std::mt19937_64 &random,
                                   double scale) {
  // Weights run to hundreds of millions of elements, so they are drawn from a palette.
  constexpr int kPaletteBits = 12;
  std::vector<uint64_t> palette(1 << kPaletteBits);
  for (uint64_t &bits : palette) {
    const llvm::fltSemantics *semantics = floatSemantics(type.element);
    if (!semantics) {
      bits = random() % (type.element == ElementType::Bool ? 2 : 8);
      continue;
    }
    APFloat value(scale * std::ldexp(static_cast<int64_t>(random()), -63));
    bool losesInfo = false;
    value.convert(*semantics, APFloat::rmNearestTiesToEven, &losesInfo);
    bits = value.bitcastToAPInt().getZExtValue();
  }

  ReferenceTensor tensor{type, std::vector<std::byte>(countBytes(type))};
  uint64_t state = random();
  withBitsOf(type.element, [&]<typename Bits>(Bits) {
    for (Bits &element : elementsOf<Bits>(tensor)) {
      state = state * 6364136223846793005u + 1;
      element = static_cast<Bits>(palette[state >> (64 - kPaletteBits)]);
    }
  });
  return tensor;
}

ReferenceTensor tile::integerTensor(ElementType element, ArrayRef<int64_t> values) {
  runtime::TensorType type{element, {std::ssize(values)}};
  ReferenceTensor tensor{type, std::vector<std::byte>(countBytes(type))};
  withBitsOf(element, [&]<typename Bits>(Bits) {
    for (auto [stored, value] : llvm::zip(elementsOf<Bits>(tensor), values))
      if ((stored = static_cast<Bits>(value)) != value)
        throw Error(llvm::formatv("{0} does not fit in {1}", value, elementName(element)));
  });
  return tensor;
}

std::vector<int64_t> tile::integersOf(const ReferenceTensor &tensor) {
  std::vector<int64_t> values;
  withBitsOf(tensor.type.element,
             [&]<typename Bits>(Bits) { llvm::append_range(values, elementsOf<Bits>(tensor)); });
  return values;
}

static std::vector<double> valuesOf(const ReferenceTensor &tensor) {
  const llvm::fltSemantics *semantics = floatSemantics(tensor.type.element);
  std::vector<double> values;
  if (tensor.type.element == ElementType::F32) {
    llvm::append_range(values, elementsOf<float>(tensor));
    return values;
  }
  withBitsOf(tensor.type.element, [&]<typename Bits>(Bits) {
    values.reserve(elementsOf<Bits>(tensor).size());
    for (Bits bits : elementsOf<Bits>(tensor))
      values.push_back(semantics
                           ? APFloat(*semantics, APInt(8 * sizeof(Bits), bits, /*isSigned=*/true))
                                 .convertToDouble()
                           : static_cast<double>(bits));
  });
  return values;
}

double tile::defaultTolerance(ElementType type) {
  const llvm::fltSemantics *semantics = floatSemantics(type);
  if (!semantics)
    return 0;
  return std::max(1e-4, std::ldexp(4, -static_cast<int>(APFloat::semanticsPrecision(*semantics))));
}

Comparison tile::compareTensors(const ReferenceTensor &found, const ReferenceTensor &expected,
                                double tolerance) {
  const runtime::TensorType &type = expected.type;
  if (found.type != type)
    return {INFINITY, "expected " + typeName(type.element, type.shape) + ", found " +
                          typeName(found.type.element, found.type.shape)};
  std::vector<double> got = valuesOf(found), want = valuesOf(expected);
  double squares = 0, errorSquares = 0;
  for (size_t index = 0; index < want.size(); ++index) {
    if (std::isfinite(want[index]))
      squares += want[index] * want[index];
    if (double error = got[index] - want[index]; std::isfinite(error))
      errorSquares += error * error;
  }
  double typical = std::sqrt(squares / std::max<double>(want.size(), 1));
  size_t wrong = 0, first = 0;
  for (size_t index = 0; index < want.size(); ++index) {
    double a = got[index], b = want[index];
    bool isRight = std::isfinite(b) ? std::abs(a - b) <= tolerance * (std::abs(b) + typical)
                                    : a == b || (std::isnan(a) && std::isnan(b));
    if (!isRight && wrong++ == 0)
      first = index;
  }

  Comparison comparison{errorSquares == 0 ? 0 : std::sqrt(errorSquares / squares)};
  if (wrong) {
    std::vector<int64_t> position = Storage().strides(type.shape);
    for (auto [stride, size] : llvm::zip(position, type.shape))
      stride = static_cast<int64_t>(first) / stride % size;
    comparison.mismatch = llvm::formatv(
        "{0} of {1} elements are wrong; at [{2}] expected {3:e4}, found {4:e4}", wrong, want.size(),
        llvm::make_range(position.begin(), position.end()), want[first], got[first]);
  }
  return comparison;
}
