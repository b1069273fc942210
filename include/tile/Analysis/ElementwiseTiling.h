// How the output of a `tile.elementwise` is seen as rows and columns.

#ifndef TILE_ANALYSIS_ELEMENTWISETILING_H
#define TILE_ANALYSIS_ELEMENTWISETILING_H

#include "tile/Dialect/FusedOps.h"
#include "tile/Layout/RegisterLayout.h"

namespace mlir::tile {

struct ElementwiseTiling {
  explicit ElementwiseTiling(ElementwiseOp op);

  /// Every operand is a scalar or lies just as the output does, so all are one long row.
  bool flat = false;
  /// The output's dimensions that a tile's rows and columns run along, or -1.
  Point dims{-1, -1};
  /// Some input is contiguous along the rows.
  bool transposes = false;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_ELEMENTWISETILING_H
