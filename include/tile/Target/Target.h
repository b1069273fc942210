// Each chip is a row of data. Passes ask a target what it can do, never what it is called.

#ifndef TILE_TARGET_TARGET_H
#define TILE_TARGET_TARGET_H

#include "tile/Layout/AccessPlan.h"
#include "tile/Target/MatrixInstruction.h"

#include <string>

namespace mlir::tile {

enum class Vendor : uint8_t { Nvidia, Amd };

/// The 8-bit floats that a chip's matrix unit reads. The two families share their opcodes.
enum class Fp8Family : uint8_t { None, Ocp, Fnuz };

/// What the cost model knows of a typical card with the chip. Results never depend on it.
struct Throughput {
  int multiprocessors = 0;
  /// For one multiprocessor, in a cycle.
  double matrixMacs = 0;
  double scalarMacs = 0;
  double cacheBytes = 0;
  /// For the whole card, in a cycle.
  double memoryBytes = 0;
};

struct Target {
  llvm::StringRef name;
  Vendor vendor = Vendor::Nvidia;
  int lanes = 0;
  /// The most that one block may use, and what the blocks of a multiprocessor share.
  int sharedBytes = 0;
  int multiprocessorSharedBytes = 0;
  /// In one of a multiprocessor's four register files, for each lane.
  int registerFile = 0;
  /// The most that one thread may use.
  int registers = 0;
  SharedMemoryModel shared;
  /// From the most wanted to the least.
  llvm::SmallVector<MatrixInstruction, 4> instructions;
  Fp8Family fp8 = Fp8Family::None;
  /// One instruction rounds an f32 to the nearest finite value of that family.
  bool saturatesToFp8 = false;
  /// The narrowest copy from global to shared memory that skips the registers. Zero if none does.
  int asyncCopyBytes = 0;
  /// Such a copy writes a warp's lanes side by side, so only its source can be swizzled.
  bool asyncCopiesAreLinear = false;
  /// A copy engine that works from tensor maps, the barriers that it signals, and clusters.
  bool hasTensorCopies = false;
  /// Dies with a cache of their own, to which consecutive blocks are dealt in turn.
  int chiplets = 1;
  Throughput throughput;

  const MatrixInstruction *findInstruction(llvm::StringRef instruction) const;

  /// The shared memory of each of `blocks` blocks on one multiprocessor.
  int sharedBytesFor(int blocks) const;

  /// The registers of each thread when `warps` warps share a multiprocessor.
  int registersFor(int warps) const;
};

/// Null if there is no such target.
const Target *findTarget(llvm::StringRef name);

/// The names of all targets, for a message.
std::string listTargets();

} // namespace mlir::tile

#endif // TILE_TARGET_TARGET_H
