// A device that runs the compiler's final per-thread code on the CPU, and checks it as it runs.

#ifndef TILE_SIMULATOR_SIMULATOR_H
#define TILE_SIMULATOR_SIMULATOR_H

#include "tile/Runtime/Device.h"

#include <map>
#include <string_view>

namespace mlir::tile::sim {

/// What the shared-memory instructions of one kind cost.
struct SharedTraffic {
  /// Instructions, each counted once for its warp.
  uint64_t accesses = 0;
  /// Cycles that the banks were busy.
  uint64_t cycles = 0;
  /// The part of `cycles` that is due to bank conflicts.
  uint64_t conflictCycles = 0;
};

/// Totals over every launch since the device was created.
struct Statistics {
  /// By kind of instruction, such as "load.b128" or "ldmatrix".
  std::map<std::string, SharedTraffic> shared;
  /// By name, such as "mma.m16n8k16.f16". Each is counted once for its warp or warpgroup.
  std::map<std::string, uint64_t> matrixInstructions;

  /// Sums `shared` over the kinds.
  SharedTraffic sharedTotal() const;
};

/// A simulated GPU. It loads variants whose format is `CodeFormat::Bitcode`. A launch has finished
/// when it returns, and throws `runtime::Error` if the kernel faults.
class Simulator : public runtime::Device {
public:
  /// What the launches so far have done.
  virtual const Statistics &statistics() const = 0;
};

/// Few enough that the persistent loops of small problems wrap around.
constexpr int kDefaultMultiprocessors = 4;

/// Creates a simulator of a target such as "sm_90a" or "gfx942". Throws `runtime::Error` if the
/// target is unknown.
std::unique_ptr<Simulator> createSimulator(std::string_view target,
                                           int multiprocessors = kDefaultMultiprocessors);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_SIMULATOR_H
