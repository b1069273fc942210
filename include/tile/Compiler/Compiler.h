// From a module of tile ops to device code, in one call.

#ifndef TILE_COMPILER_COMPILER_H
#define TILE_COMPILER_COMPILER_H

#include "tile/Runtime/Artifact.h"

#include "mlir/IR/BuiltinOps.h"

#include <optional>

namespace mlir::tile {

/// Adds the tile dialect, and every dialect and extension that the compiler needs.
void registerTileDialects(DialectRegistry &registry);

/// Registers every pass of this project, and `tile-pipeline`.
void registerTilePasses();

struct CompileOptions {
  /// Such as "sm_90a".
  std::string target;
  /// By default the form that loads fastest: HSACO on AMD, and on NVIDIA a cubin where the CUDA
  /// Toolkit is installed, or else PTX.
  std::optional<runtime::CodeFormat> format;
  /// Compiles that entry alone, for those arguments. By default every public function is compiled
  /// for the placements that its argument attributes give, or else for dense, aligned arguments.
  std::optional<runtime::Specialization> specialization;
  /// Fields of `#tile.schedule`, such as "tile = [64, 128, 64], stages = 3", for each product that
  /// has no schedule of its own.
  std::string schedule;
  /// Overlaps copies with arithmetic. Results are the same without.
  bool pipelineLoops = true;
};

/// Compiles a copy of `source`, with one variant for each entry. Failures are reported to the
/// context's diagnostic handlers.
FailureOr<runtime::Artifact> compile(ModuleOp source, const CompileOptions &options);

enum class Output : uint8_t {
  /// PTX, or AMD's ISA.
  Assembly,
  /// A cubin or an HSACO.
  Binary,
  /// The LLVM IR that the back end is given.
  Llvm,
  /// For each kernel: its schedule and why, its resources, and its bank conflicts.
  Report,
};

/// Compiles a copy of `source` to one file that holds the kernels of all entries.
FailureOr<std::string> compileToFile(ModuleOp source, const CompileOptions &options, Output output);

} // namespace mlir::tile

#endif // TILE_COMPILER_COMPILER_H
