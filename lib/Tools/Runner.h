// What tile-run does once its command line is parsed.

#ifndef TILE_LIB_TOOLS_RUNNER_H
#define TILE_LIB_TOOLS_RUNNER_H

#include "Inputs.h"

namespace mlir::tile {

enum class DeviceChoice : uint8_t { Any, Gpu, Simulator, Reference };

/// docs/tile-run.md describes each.
struct RunOptions {
  std::string target, schedule, entry;
  DeviceChoice device = DeviceChoice::Any;
  InputOptions inputs;
  std::vector<std::string> outputs;
  bool check = false, bench = false, counters = false, pipelineLoops = true;
  std::optional<double> tolerance;
  std::optional<unsigned> guardBytes;
};

/// Runs the chosen functions, and reports to standard output. A failure is either a diagnostic
/// and a failed result, or a thrown `runtime::Error`.
LogicalResult runModule(ModuleOp module, const RunOptions &options);

} // namespace mlir::tile

#endif // TILE_LIB_TOOLS_RUNNER_H
