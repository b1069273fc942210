// Whole files in and out.

#ifndef TILE_RUNTIME_FILES_H
#define TILE_RUNTIME_FILES_H

#include <filesystem>
#include <string>

namespace mlir::tile::runtime {

/// The contents of a file. Throws `Error` if it cannot be read.
std::string readFile(const std::filesystem::path &path);

/// Replaces a file in one step, so that nobody sees a part of it. Throws `Error` on failure.
void writeFile(const std::filesystem::path &path, std::string_view contents);

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_FILES_H
