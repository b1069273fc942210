#include "tile/Runtime/Types.h"

using namespace mlir::tile;
using namespace mlir::tile::runtime;

namespace {
struct ElementInfo {
  std::string_view name;
  int bytes;
};
} // namespace

/// In the order of `ElementType`.
static constexpr ElementInfo kElements[] = {
    {"i1", 1},     {"i8", 1},         {"i16", 2},       {"i32", 4}, {"i64", 8},
    {"f16", 2},    {"bf16", 2},       {"f32", 4},       {"f64", 8}, {"f8E4M3FN", 1},
    {"f8E5M2", 1}, {"f8E4M3FNUZ", 1}, {"f8E5M2FNUZ", 1}};

int runtime::elementBytes(ElementType type) { return kElements[static_cast<int>(type)].bytes; }

std::string_view runtime::elementName(ElementType type) {
  return kElements[static_cast<int>(type)].name;
}

std::optional<ElementType> runtime::parseElementType(std::string_view name) {
  for (size_t index = 0; index < std::size(kElements); ++index)
    if (kElements[index].name == name)
      return static_cast<ElementType>(index);
  return std::nullopt;
}

std::string runtime::typeName(ElementType element, std::span<const int64_t> shape) {
  std::string name = "tensor<";
  for (int64_t size : shape)
    name += (size == kDynamic ? "?" : std::to_string(size)) + "x";
  return name.append(elementName(element)) + ">";
}

bool runtime::matchesShape(std::span<const int64_t> shape, std::span<const int64_t> sizes) {
  if (shape.size() != sizes.size())
    return false;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    if (sizes[dim] < 0 || (shape[dim] != kDynamic && shape[dim] != sizes[dim]))
      return false;
  return true;
}

std::string_view runtime::formatName(CodeFormat format) {
  constexpr std::string_view kNames[] = {"ptx", "cubin", "hsaco", "bitcode"};
  return kNames[static_cast<int>(format)];
}
