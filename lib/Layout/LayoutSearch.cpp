#include "tile/Layout/LayoutSearch.h"

#include <tuple>

using namespace mlir::tile;
using llvm::ArrayRef;

/// The bytes after which the banks repeat.
static int bankSpan(const SharedMemoryModel &model) {
  return model.reads.back().banks * kBankBytes;
}

BankCost mlir::tile::countBankCycles(ArrayRef<SharedAccess> accesses, const SharedTile &tile,
                                     const SharedMemoryModel &model, bool sampled) {
  BankCost total;
  for (const SharedAccess &access : accesses)
    total += countBankCycles(access, tile, model, sampled);
  return total;
}

namespace {

class Search {
public:
  Search(const SharedTile &plain, ArrayRef<SharedAccess> accesses, const SharedMemoryModel &model,
         LayoutLimits limits)
      : plain(plain), accesses(accesses), model(model), limits(limits), best(plain),
        bestCost(countBankCycles(accesses, plain, model)), widest(bestCost.instructions) {}

  SharedLayout run() {
    if (limits.prefersPadding)
      tryPaddings();
    for (int unit = kVectorBytes; unit >= kBankBytes && !done(); unit /= 2)
      consider(descend(unit));
    if (!limits.prefersPadding)
      tryPaddings();
    SharedTile packed = plain;
    packed.layout = composableKernelLayout(plain, model);
    consider(packed);
    return best.layout;
  }

private:
  bool done() const { return bestCost.conflicts == 0 && bestCost.instructions <= widest; }

  bool allowed(const SharedTile &tile) const {
    return tile.isValid() && tile.widestAccess() >= limits.minWidth &&
           tile.bytes() - plain.bytes() <= limits.spareBytes;
  }

  static auto rank(BankCost cost) { return std::tuple(cost.cycles, cost.instructions); }

  void consider(const SharedTile &tile) {
    if (done() || !allowed(tile) ||
        countBankCycles(accesses, tile, model, /*sampled=*/true).cycles > bestCost.cycles)
      return;
    BankCost cost = countBankCycles(accesses, tile, model);
    if (rank(cost) < rank(bestCost)) {
      best = tile;
      bestCost = cost;
    }
  }

  void tryPaddings() {
    for (int padBytes : {16, 32, 8, 4, 64})
      for (int rows : {8, 4, 2, 1}) {
        SharedTile tile = plain;
        tile.layout.padEvery = rows * plain.lineBytes();
        tile.layout.padBytes = padBytes;
        consider(tile);
      }
  }

  /// Improves one mask at a time, in multiples of `unit` bytes. Each line bit that is sent to an
  /// unused bank bit halves a conflict, so the descent has a slope to follow.
  SharedTile descend(int unit) const {
    // Narrowing an access costs cycles before it saves any, so all steps are judged at this unit.
    llvm::SmallVector<SharedAccess> narrowed(accesses);
    if (unit < kVectorBytes)
      for (SharedAccess &access : narrowed)
        if (planSharedAccess(access, plain, model).width * plain.elementBytes > unit)
          access.width = std::max(1, unit / plain.elementBytes);

    SharedTile tile = plain;
    auto &masks = tile.layout.swizzle;
    while (1 << (kFirstSwizzleBit + masks.size()) < plain.dataBytes())
      masks.push_back(0);
    BankCost cost = countBankCycles(narrowed, tile, model, /*sampled=*/true);
    for (int64_t before = cost.cycles + 1; cost.conflicts > 0 && cost.cycles < before;) {
      before = cost.cycles;
      for (size_t bit = 0; bit < masks.size(); ++bit)
        for (int mask = 0; mask < bankSpan(model) && cost.conflicts > 0; mask += unit) {
          SharedTile trial = tile;
          trial.layout.swizzle[bit] = mask;
          if (!allowed(trial))
            continue;
          BankCost trialCost = countBankCycles(narrowed, trial, model, /*sampled=*/true);
          if (trialCost.cycles < cost.cycles) {
            masks[bit] = mask;
            cost = trialCost;
          }
        }
    }
    while (!masks.empty() && masks.back() == 0)
      masks.pop_back();
    return tile;
  }

  const SharedTile &plain;
  ArrayRef<SharedAccess> accesses;
  const SharedMemoryModel &model;
  LayoutLimits limits;
  SharedTile best;
  BankCost bestCost;
  /// The instructions that the accesses take when nothing narrows them.
  int64_t widest;
};

} // namespace

SharedLayout mlir::tile::cheapestLayout(const SharedTile &plain, ArrayRef<SharedAccess> accesses,
                                        const SharedMemoryModel &model, LayoutLimits limits) {
  return Search(plain, accesses, model, limits).run();
}

SharedLayout mlir::tile::composableKernelLayout(const SharedTile &plain,
                                                const SharedMemoryModel &model) {
  SharedLayout layout = plain.layout;
  int lineBytes = std::max(1, bankSpan(model) / plain.lineBytes()) * plain.lineBytes();
  if (bankSpan(model) == 64 * kBankBytes && lineBytes / kBankBytes % 2 == 0) {
    layout.padEvery = lineBytes;
    layout.padBytes = std::max(kBankBytes, plain.elementBytes);
  }
  return layout;
}
