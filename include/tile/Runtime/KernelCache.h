// Compilation for hosts that hold no LLVM: tile-opt as a child process, behind a folder of results.

#ifndef TILE_RUNTIME_KERNELCACHE_H
#define TILE_RUNTIME_KERNELCACHE_H

#include "tile/Runtime/Executable.h"

#include <filesystem>
#include <optional>

namespace mlir::tile::runtime {

/// The compiler refused a program. The message holds its diagnostics.
struct CompileError : Error {
  using Error::Error;
};

/// What to compile, and how. The options are those of tile-opt.
struct Program {
  /// MLIR text or bytecode.
  std::string source;
  std::string target;
  std::string schedule;
  std::optional<CodeFormat> format;
};

/// Compiles programs, each once. Threads and processes may share a folder. An entry that is
/// damaged is compiled again, and a folder that cannot be written only makes things slower.
class KernelCache {
public:
  /// `compiler` is the path of tile-opt.
  KernelCache(std::filesystem::path compiler, std::filesystem::path folder)
      : compiler(std::move(compiler)), folder(std::move(folder)) {}

  /// Every entry of the program, each with its default variant.
  Artifact compile(const Program &program) const;

  /// A source of variants for an `Executable`.
  Specializer specializer(Program program) const;

  /// What `tile-opt --emit=<form>` writes. It is not cached.
  std::string emit(const Program &program, const std::string &form) const;

private:
  std::filesystem::path folderOf(const Program &program) const;
  Artifact compileTo(const std::filesystem::path &file, const Program &program,
                     const Specialization *specialization) const;
  Variant specialize(const Program &program, const Specialization &specialization,
                     const VariantFilter &suits) const;

  std::filesystem::path compiler;
  std::filesystem::path folder;
};

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_KERNELCACHE_H
