// Prints the modelled bank cycles of an epilogue shuffle with three layouts of its buffer. Four
// warps write their accumulators to the buffer, and read it back in coalesced 16-byte vectors.
//
// Fails if the search's layout has conflicts, or is worse than one of the other two.

#include "tile/Layout/LayoutSearch.h"
#include "tile/Target/Target.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir::tile;
using llvm::formatv;

/// Prints one cell, and returns whether the search's layout is the best and free of conflicts.
static bool compare(const Target &target, const SharedTile &plain) {
  const MatrixInstruction &instruction = target.instructions.front();
  int contiguous = plain.layout.contiguous, width = kVectorBytes / plain.elementBytes;
  MmaTiling tiling{.instruction = &instruction,
                   .shape = plain.shape,
                   .warps = {2, 2},
                   .exchanged = instruction.symmetric && contiguous == kColumn};
  std::array<SharedAccess, 2> accesses{
      {{tiling.accumulator(), Direction::Write},
       {coalescedLayout(plain.shape, contiguous, width, {target.lanes, 4}), Direction::Read,
        width}}};
  auto cost = [&](const SharedLayout &layout) {
    return countBankCycles(accesses, {plain.shape, plain.elementBytes, layout}, target.shared);
  };

  LayoutLimits limits{.spareBytes = plain.bytes() / 8};
  BankCost ours = cost(cheapestLayout(plain, accesses, target.shared, limits));
  BankCost theirs = cost(composableKernelLayout(plain, target.shared)), none = cost(plain.layout);
  llvm::outs() << formatv(" {0} / {1} / {2} |", ours.cycles, theirs.cycles, none.cycles);
  return ours.conflicts == 0 && ours.cycles <= std::min(theirs.cycles, none.cycles);
}

int main() {
  constexpr std::array<Point, 5> kTiles{{{32, 32}, {32, 256}, {64, 64}, {96, 64}, {128, 128}}};
  llvm::outs() << "Each cell is the search / Composable Kernel's rule / no padding.\n\n"
               << "| Chip | Output | Bytes |";
  for (Point shape : kTiles)
    llvm::outs() << formatv(" {0}x{1} |", shape[kRow], shape[kColumn]);
  llvm::outs() << "\n|---|---|---|---|---|---|---|---|\n";

  int failures = 0;
  for (llvm::StringRef name : {"gfx942", "gfx950", "sm_80"})
    for (int contiguous : {kColumn, kRow})
      for (int bytes : {1, 2, 4}) {
        llvm::outs() << formatv("| {0} | {1} | {2} |", name,
                                contiguous == kColumn ? "row-major" : "column-major", bytes);
        for (Point shape : kTiles)
          failures += compare(*findTarget(name), {shape, bytes, {contiguous}}) ? 0 : 1;
        llvm::outs() << "\n";
      }
  if (failures)
    llvm::errs() << "The search falls short in " << failures << " cells.\n";
  return failures ? 1 : 0;
}
