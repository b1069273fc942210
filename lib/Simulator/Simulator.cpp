#include "tile/Simulator/Simulator.h"

#include "Cluster.h"
#include "Fault.h"
#include "TensorMap.h"

using namespace mlir::tile;
using namespace mlir::tile::sim;
using runtime::DeviceAddress;

/// Refuses what a driver would refuse.
static void checkLaunch(const Chip &chip, const Kernel &kernel, const runtime::Launch &launch,
                        uint32_t blocks, size_t parameters) {
  auto require = [&](bool holds, const char *what, int64_t allowed, int64_t found) {
    if (!holds)
      fault("cannot launch kernel '{0}' on {1}: expected {2}, but found {3}", kernel.name,
            chip.name, llvm::formatv(what, allowed).str(), found);
  };
  int maxThreads = kernel.maxThreads ? std::min(kernel.maxThreads, 1024) : 1024;
  int maxCluster = chip.vendor == Vendor::Nvidia && chip.generation >= 90 ? 8 : 1;
  require(launch.threads >= 1 && launch.threads <= maxThreads, "1 to {0} threads", maxThreads,
          launch.threads);
  require(!kernel.requiredThreads || launch.threads == kernel.requiredThreads, "{0} threads",
          kernel.requiredThreads, launch.threads);
  require(launch.sharedBytes >= 0 && launch.sharedBytes <= chip.sharedBytes,
          "at most {0} bytes of shared memory", chip.sharedBytes, launch.sharedBytes);
  require(launch.cluster >= 1 && launch.cluster <= maxCluster, "1 to {0} blocks in a cluster",
          maxCluster, launch.cluster);
  require(!kernel.clusterBlocks || launch.cluster == kernel.clusterBlocks,
          "{0} blocks in a cluster", kernel.clusterBlocks, launch.cluster);
  require(blocks % launch.cluster == 0, "a multiple of {0} blocks", launch.cluster, blocks);
  require(parameters == kernel.parameterBytes.size(), "{0} parameters",
          static_cast<int64_t>(kernel.parameterBytes.size()), static_cast<int64_t>(parameters));
}

namespace {

/// What the device shares with the code that it has loaded.
struct Machine {
  const Chip &chip;
  GlobalMemory memory;
  StackPool stacks;
  Statistics statistics;
};

class SimulatedCode : public runtime::LoadedCode {
public:
  SimulatedCode(Machine &machine, const runtime::Variant &variant)
      : machine(machine), launches(variant.launches), program(variant, machine.chip) {}

  void launch(size_t index, uint32_t blocks, std::span<void *> parameters,
              runtime::Stream) override {
    const runtime::Launch &launch = launches.at(index);
    const Kernel &kernel = program.kernel(launch.kernel);
    checkLaunch(machine.chip, kernel, launch, blocks, parameters.size());
    Grid grid{machine.chip, kernel,         launch,         blocks,
              parameters,   machine.memory, machine.stacks, machine.statistics};
    for (uint32_t first = 0; first < blocks; first += launch.cluster)
      Cluster(grid, first).run();
  }

private:
  Machine &machine;
  std::vector<runtime::Launch> launches;
  Program program;
};

class SimulatedDevice : public Simulator {
public:
  SimulatedDevice(const Chip &chip, int multiprocessors)
      : machine{chip}, multiprocessorCount(multiprocessors) {}

  std::string name() const override { return "simulated " + std::string(machine.chip.name); }
  int multiprocessors() const override { return multiprocessorCount; }
  const Statistics &statistics() const override { return machine.statistics; }

  DeviceAddress allocate(size_t bytes) override { return machine.memory.allocate(bytes); }
  void free(DeviceAddress address) override { machine.memory.free(address); }

  void copyIn(DeviceAddress to, std::span<const std::byte> from) override {
    if (!from.empty())
      std::ranges::copy(from, machine.memory.resolve(to, from.size()));
  }

  void copyOut(std::span<std::byte> to, DeviceAddress from) override {
    if (!to.empty())
      std::copy_n(machine.memory.resolve(from, to.size()), to.size(), to.begin());
  }

  void synchronize(runtime::Stream) override {}

  DeviceAddress counter(runtime::Stream) override {
    if (!tileCounter) {
      tileCounter = allocate(sizeof(int32_t));
      copyIn(tileCounter, std::array<std::byte, sizeof(int32_t)>{});
    }
    return tileCounter;
  }

  std::unique_ptr<runtime::LoadedCode> load(const runtime::Variant &variant) override {
    return std::make_unique<SimulatedCode>(machine, variant);
  }

  void encode(const runtime::TensorMapValues &values, runtime::EncodedTensorMap &encoded) override {
    encodeTensorMap(values, encoded);
  }

private:
  Machine machine;
  int multiprocessorCount;
  DeviceAddress tileCounter = 0;
};

} // namespace

SharedTraffic Statistics::sharedTotal() const {
  SharedTraffic total;
  for (const auto &[kind, traffic] : shared) {
    total.accesses += traffic.accesses;
    total.cycles += traffic.cycles;
    total.conflictCycles += traffic.conflictCycles;
  }
  return total;
}

std::unique_ptr<Simulator> sim::createSimulator(std::string_view target, int multiprocessors) {
  if (multiprocessors < 1)
    fault("the simulator needs at least one multiprocessor, not {0}", multiprocessors);
  return std::make_unique<SimulatedDevice>(Chip::named(target), multiprocessors);
}
