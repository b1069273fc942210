// How the parts of the simulator report what a kernel did wrong.

#ifndef TILE_SIMULATOR_FAULT_H
#define TILE_SIMULATOR_FAULT_H

#include "tile/Runtime/Device.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::sim {

/// Throws a `runtime::Error` whose message is formatted by `llvm::formatv`. The scheduler adds the
/// kernel, block, thread and instruction.
template <typename... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fault(const char *format, Arguments... arguments) {
  throw runtime::Error(llvm::formatv(format, arguments...).str());
}

/// Faults unless `address` is a multiple of the power of two `alignment`.
inline void checkAlignment(const char *what, uint64_t address, uint64_t alignment) {
  if (address & (alignment - 1))
    fault("misaligned {0}: address {1:x} is not a multiple of {2}", what, address, alignment);
}

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_FAULT_H
