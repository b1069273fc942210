// A module of GPU kernels, compiled for the host.

#ifndef TILE_SIMULATOR_PROGRAM_H
#define TILE_SIMULATOR_PROGRAM_H

#include "Lane.h"

#include <deque>

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::tile::sim {

struct Kernel {
  std::string name;
  KernelEntry entry = nullptr;
  /// The code holds their addresses.
  std::deque<Site> sites;
  std::vector<size_t> parameterBytes;

  /// What the kernel declares of its launches. Zero where it says nothing.
  int requiredThreads = 0;
  int maxThreads = 0;
  int clusterBlocks = 0;
  int minResidentBlocks = 0;
  int maxRegisters = 0;
};

class Program {
public:
  /// Compiles the kernels that the variant launches. Throws if they use anything that the simulator
  /// or the chip lacks.
  Program(const runtime::Variant &variant, const Chip &chip);
  ~Program();

  const Kernel &kernel(const std::string &name) const { return kernels.at(name); }

private:
  std::map<std::string, Kernel> kernels;
  /// What the code generator and the linker have complained of.
  std::string problems;
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_PROGRAM_H
