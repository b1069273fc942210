// NumPy's .npy files.

#ifndef TILE_LIB_TOOLS_NPY_H
#define TILE_LIB_TOOLS_NPY_H

#include "tile/Tools/Harness.h"

namespace mlir::tile {

/// Reads an array of the type `expected`, whose sizes may be dynamic, and sets `order` to that of
/// the file. With `isEnds`, i32 and i64 stand in for each other. Throws `runtime::Error`.
ReferenceTensor readNpy(StringRef path, const runtime::TensorType &expected, bool isEnds,
                        Storage::Order &order);

/// NumPy has no bf16 or fp8, so those are written as raw elements, as ml_dtypes writes them.
void writeNpy(raw_ostream &out, const ReferenceTensor &tensor);

} // namespace mlir::tile

#endif // TILE_LIB_TOOLS_NPY_H
