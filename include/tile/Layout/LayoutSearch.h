// Chooses the shared layout that serves a buffer's accesses in the fewest bank cycles.

#ifndef TILE_LAYOUT_LAYOUTSEARCH_H
#define TILE_LAYOUT_LAYOUTSEARCH_H

#include "tile/Layout/AccessPlan.h"

namespace mlir::tile {

struct LayoutLimits {
  /// How much padding may add to the buffer.
  int spareBytes = 0;
  /// Padding wins ties with swizzles. Its addresses differ by constants, which saves registers.
  bool prefersPadding = false;
  /// Runs of this many elements must stay whole, because one instruction copies them.
  int minWidth = 1;
};

/// The total over `accesses`.
BankCost countBankCycles(llvm::ArrayRef<SharedAccess> accesses, const SharedTile &tile,
                         const SharedMemoryModel &model, bool sampled = false);

/// Tries swizzles, paddings and row packing on `plain`. Fewer cycles win, then fewer instructions.
SharedLayout cheapestLayout(const SharedTile &plain, llvm::ArrayRef<SharedAccess> accesses,
                            const SharedMemoryModel &model, LayoutLimits limits);

/// The rule of Composable Kernel's epilogue shuffle: pack rows until they span all banks, and with
/// 64 banks make the packed line an odd number of words long.
SharedLayout composableKernelLayout(const SharedTile &plain, const SharedMemoryModel &model);

} // namespace mlir::tile

#endif // TILE_LAYOUT_LAYOUTSEARCH_H
