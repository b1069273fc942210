// What `--emit=report` prints.

#ifndef TILE_COMPILER_REPORT_H
#define TILE_COMPILER_REPORT_H

#include "Backend.h"

#include "tile/Analysis/Kernel.h"

namespace mlir::tile {

/// The schedule, the shared memory and the bank conflicts of a kernel that is ready to be emitted.
std::string describeKernel(const Kernel &kernel);

/// The registers and the spills of each kernel in `device`, by its name.
FailureOr<llvm::StringMap<std::string>> describeResources(DeviceModule &device,
                                                          const Target &target, Location location);

} // namespace mlir::tile

#endif // TILE_COMPILER_REPORT_H
