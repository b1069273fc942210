#ifndef TILE_SUPPORT_BRANCH_H
#define TILE_SUPPORT_BRANCH_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tile {

/// Moves the builder into a new branch that runs if `condition` holds.
inline void enterIf(ImplicitLocOpBuilder &builder, Value condition) {
  builder.setInsertionPointToStart(
      scf::IfOp::create(builder, condition, /*withElseRegion=*/false).thenBlock());
}

} // namespace mlir::tile

#endif // TILE_SUPPORT_BRANCH_H
