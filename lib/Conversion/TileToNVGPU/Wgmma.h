// The wgmma instruction, and the operands that it reads from shared memory.

#ifndef TILE_CONVERSION_TILETONVGPU_WGMMA_H
#define TILE_CONVERSION_TILETONVGPU_WGMMA_H

#include "tile/Layout/SharedLayout.h"
#include "tile/Support/Int.h"

namespace mlir::tile {

/// An operand in shared memory, as the PTX manual's "matrix descriptor" describes it.
class Descriptor {
public:
  /// The operand is `offset` bytes after the address `start`.
  Descriptor(ImplicitLocOpBuilder &builder, const SharedTile &tile, int depthDim, Int start,
             Int offset);

  /// The descriptor of the part that starts so far along the operand's side, and after so many
  /// instructions along K. That is a constant, unless the operand `isEven`.
  Value at(int side, Int slice) const;

  bool isContiguousInDepth() const { return tile.layout.contiguous == depthDim; }
  /// Whether the slices along K are all equally far apart.
  bool isEven() const { return !isContiguousInDepth() || tile.panel() == tile.shape[depthDim]; }

private:
  int unitsTo(int side, int64_t slice) const;

  SharedTile tile;
  int depthDim;
  Int units;
};

/// The instructions of one warpgroup for a tile. The first operand lies along their M, in parts
/// that are `pitch` apart.
struct Wgmmas {
  Type element;
  Descriptor first, second;
  int parts, pitch;

  /// Adds the product of one slice along K to `sums`, or replaces them unless `adds`.
  void issue(ImplicitLocOpBuilder &builder, Int slice, Int adds, MutableArrayRef<Value> sums) const;

  /// Issues the first `slices` slices in a loop, with a fence and a commit around each.
  void issueInLoop(ImplicitLocOpBuilder &builder, Int slices, Int adds,
                   MutableArrayRef<Value> sums) const;
};

} // namespace mlir::tile

#endif // TILE_CONVERSION_TILETONVGPU_WGMMA_H
