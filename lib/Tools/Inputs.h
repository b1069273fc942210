// The arguments that tile-run gives to a function: from files, or else random ones that fit.

#ifndef TILE_LIB_TOOLS_INPUTS_H
#define TILE_LIB_TOOLS_INPUTS_H

#include "tile/Tools/Harness.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile {

/// The command line's words on arguments, as docs/tile-run.md spells them.
struct InputOptions {
  std::vector<std::string> files, shapes, places;
  std::vector<int64_t> groups;
  uint64_t seed = 0;
};

struct Inputs {
  std::vector<ReferenceTensor> tensors;
  std::vector<Storage> storage;
  /// The multiply-adds of the products, as far as their sizes follow from the arguments.
  double multiplyAdds = 0;
};

/// `entry` gives the types of `function`, and its variants may point out group ends. Throws
/// `runtime::Error` if the options do not fit the function.
Inputs makeInputs(func::FuncOp function, const runtime::Entry &entry, const InputOptions &options);

} // namespace mlir::tile

#endif // TILE_LIB_TOOLS_INPUTS_H
