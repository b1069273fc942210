// Works out dynamic sizes from the others, by the shapes that tile ops demand.

#ifndef TILE_LIB_TOOLS_SIZESOLVER_H
#define TILE_LIB_TOOLS_SIZESOLVER_H

#include "tile/Dialect/Shapes.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace mlir::tile {

/// A size that is not known yet is `runtime::kDynamic`.
class SizeSolver {
public:
  /// An op's shaped values, with the sizes that go by each name.
  struct Constraint {
    SmallVector<NamedShape> shapes;
    llvm::StringMap<SmallVector<int64_t *, 2>> sizes;

    /// Null if the op has no size of that name.
    int64_t *find(StringRef name) const;
  };

  explicit SizeSolver(Operation *function);

  /// The sizes of a shaped value, which the caller may fill in. They never move.
  MutableArrayRef<int64_t> sizesOf(Value value);

  /// Fills in every size that follows from those that are known.
  void propagate();

  /// Whether a size is a function of others, such as a count of blocks.
  bool isDerived(const int64_t &size) const;

  std::vector<Constraint> constraints;

private:
  std::map<const void *, std::vector<int64_t>> shapes;
};

} // namespace mlir::tile

#endif // TILE_LIB_TOOLS_SIZESOLVER_H
