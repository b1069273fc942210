// Registration and compilation from C. The library is TileMLIR::CCompiler.
//
// Nothing here names the namespace mlir::tile, so C++ can include it beside the upstream headers
// that declare a function of that name.

#ifndef TILE_C_COMPILER_H
#define TILE_C_COMPILER_H

#include "tile-c/Runtime.h"

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The dialect alone, which is enough to parse and print it.
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Tile, tile);

/// Adds the tile dialect, and every dialect and extension that the passes need.
void tileRegisterDialects(MlirDialectRegistry registry);

/// Registers every pass, each stage and `tile-pipeline`. Call it once.
void tileRegisterPasses(void);

/// All but `target` may be left null.
typedef struct TileCompileOptions {
  /// Such as "sm_90a".
  const char *target;
  /// "ptx", "cubin", "hsaco" or "bitcode". By default the one that loads fastest.
  const char *code;
  /// Fields of `#tile.schedule` for each product that has no schedule of its own.
  const char *schedule;
  /// Compiles one entry for the call that this JSON describes, as `tile-opt --specialize` does.
  const char *specialization;
} TileCompileOptions;

/// Compiles MLIR text, and gives `receive` the bytes of the artifact in one piece. An error holds
/// the diagnostics, with their lines and columns. Threads may compile at the same time.
TileError *tileCompile(MlirStringRef source, const TileCompileOptions *options,
                       MlirStringCallback receive, void *userData);

#ifdef __cplusplus
}
#endif

#endif // TILE_C_COMPILER_H
