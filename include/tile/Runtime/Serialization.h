// Artifacts and specializations as bytes. docs/runtime.md describes the formats.

#ifndef TILE_RUNTIME_SERIALIZATION_H
#define TILE_RUNTIME_SERIALIZATION_H

#include "tile/Runtime/Artifact.h"
#include "tile/Runtime/Types.h"

#include <string_view>

namespace mlir::tile::runtime {

/// The version of the artifact format that this runtime writes and reads.
constexpr uint32_t kArtifactVersion = 1;

/// The contents of an artifact file.
std::string serialize(const Artifact &artifact);

/// Whether `bytes` begin as an artifact file does.
bool looksLikeArtifact(std::string_view bytes);

/// Reads and validates an artifact file. Throws `Error` if it is damaged or of another version.
Artifact deserializeArtifact(std::string_view bytes);

/// Throws `Error` unless every index and count in the manifest is in range.
void validate(const Artifact &artifact);
void validate(const Entry &entry, const Variant &variant);

/// One line of JSON, as `tile-opt --specialize` takes it.
std::string toJson(const Specialization &specialization);

/// Throws `Error` unless `text` is a specialization in JSON.
Specialization parseSpecialization(std::string_view text);

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_SERIALIZATION_H
