// The passes of the workgroup level. WorkgroupPasses.td describes each.

#ifndef TILE_TRANSFORMS_WORKGROUPPASSES_H
#define TILE_TRANSFORMS_WORKGROUPPASSES_H

#include "tile/Dialect/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tile/Transforms/WorkgroupPasses.h.inc"

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_WORKGROUPPASSES_H
