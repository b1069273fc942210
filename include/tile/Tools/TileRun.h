// The tile-run command, which shares an executable with tile-opt.

#ifndef TILE_TOOLS_TILERUN_H
#define TILE_TOOLS_TILERUN_H

namespace mlir::tile {

/// Parses the command line, then compiles, runs, checks and times a program. Returns the exit
/// status. The caller holds the `llvm::InitLLVM`.
int tileRunMain(int argc, char **argv);

} // namespace mlir::tile

#endif // TILE_TOOLS_TILERUN_H
