// How the threads of a kernel reach memory. The passes that choose layouts and the lowering that
// emits instructions both ask here, so what is counted is what runs.

#ifndef TILE_ANALYSIS_ACCESSES_H
#define TILE_ANALYSIS_ACCESSES_H

#include "tile/Analysis/Kernel.h"

namespace mlir::tile {

/// The tile's dimension along which neighbouring elements are nearest in the memref.
int majorDim(GlobalAccess op);

/// Whether they are adjacent there.
bool isContiguous(GlobalAccess op);

/// The widest vector along `majorDim` that is proved aligned, and wholly inside or outside.
int provenWidth(GlobalAccess op);

/// Whether a tensor map can describe the memref.
bool suitsTensorMap(Value memref);

/// Whether the tensor engine can also write it. It clips its stores only to whole vectors.
bool suitsTensorStore(Value memref);

/// How threads copy a window to or from `buffer` with vectors of at most `width` elements.
SharedAccess copyAccess(const Kernel &kernel, GlobalAccess op, Value buffer, int width);

/// The widths that the threads of a `tile.copy_out` use: the proven one, and before it a whole
/// vector if a tile may turn out to be aligned for that.
SmallVector<int, 2> copyOutWidths(CopyOutOp op);

/// The layout in which all that differed only along `dim` are copies of the first.
RegisterLayout repeatAlong(RegisterLayout layout, int dim);

SharedAccess readAccess(ReadOp op);

/// How warps read an operand of a matrix instruction that takes registers.
SharedAccess operandAccess(const Kernel &kernel, MmaOp op, bool isLhs);

/// What threads do to the shared buffer in `use`. Hardware engines make no bank conflicts, and
/// are left out.
SmallVector<SharedAccess, 2> threadAccesses(const Kernel &kernel, OpOperand &use);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_ACCESSES_H
