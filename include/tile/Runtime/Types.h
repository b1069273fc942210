// Sizes and names of the runtime's types.

#ifndef TILE_RUNTIME_TYPES_H
#define TILE_RUNTIME_TYPES_H

#include "tile/Runtime/Artifact.h"

#include <optional>
#include <span>
#include <string_view>

namespace mlir::tile::runtime {

/// The bytes that one element takes in memory.
int elementBytes(ElementType type);

/// The type as MLIR spells it, such as "bf16".
std::string_view elementName(ElementType type);

/// The inverse of `elementName`.
std::optional<ElementType> parseElementType(std::string_view name);

/// The type as MLIR spells it, such as "tensor<?x64xf16>".
std::string typeName(ElementType element, std::span<const int64_t> shape);

/// Whether a tensor of `sizes` has the rank and the static sizes of `shape`.
bool matchesShape(std::span<const int64_t> shape, std::span<const int64_t> sizes);

/// "ptx", "cubin", "hsaco" or "bitcode".
std::string_view formatName(CodeFormat format);

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_TYPES_H
