#ifndef TILE_LIB_REFERENCE_LOWERFORCPU_H
#define TILE_LIB_REFERENCE_LOWERFORCPU_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tile {

/// The `cf.assert` ops of a lowered module. One that fails stores its index in `failed` and
/// returns, where upstream's lowering would end the process.
struct Assertions {
  std::vector<std::pair<Location, std::string>> messages;
  int64_t failed = -1;
};

/// Lowers a module of tensor ops to the LLVM dialect. Functions take and return dense memrefs, and
/// the caller frees the results. The code holds the address of `assertions`.
LogicalResult lowerForCpu(ModuleOp module, Assertions &assertions);

} // namespace mlir::tile

#endif // TILE_LIB_REFERENCE_LOWERFORCPU_H
