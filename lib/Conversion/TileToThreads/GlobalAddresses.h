#ifndef TILE_CONVERSION_TILETOTHREADS_GLOBALADDRESSES_H
#define TILE_CONVERSION_TILETOTHREADS_GLOBALADDRESSES_H

#include "RowLookup.h"

namespace mlir::tile {

/// The addresses of one thread in the window of an op.
class KernelEmitter::GlobalAddresses {
public:
  GlobalAddresses(KernelEmitter &emitter, GlobalAccess op, const RegisterLayout &layout);

  /// Of the element that is `step` from the thread's first.
  GlobalAddress at(Point step);

  /// The constant part stays apart, so that it can become an instruction's immediate.
  GlobalAddress at(Position position, Point step);

private:
  Int withinLimits(Int inside, Position position, Point step);

  KernelEmitter &emitter;
  GlobalAccess op;
  int64_t elementBytes;
  Position thread;
  std::array<std::optional<Int>, 2> limits;
  Value window, shift;
  SmallVector<Int, 2> strides;
  std::optional<RowLookup> rows;
  /// With a stride that is not known, each address is the last one plus a multiple of it. A 64-bit
  /// multiply for each would stall the matrix units.
  struct Walk {
    Int start, address;
    Point step;
  };
  std::optional<Walk> walk;
};

} // namespace mlir::tile

#endif // TILE_CONVERSION_TILETOTHREADS_GLOBALADDRESSES_H
