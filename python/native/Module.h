// An artifact, with an executable for each entry on each GPU that has been asked to run it.

#ifndef TILE_PYTHON_MODULE_H
#define TILE_PYTHON_MODULE_H

#include "tile/Runtime/Gpu.h"
#include "tile/Runtime/KernelCache.h"

#include <map>

namespace mlir::tile::python {

/// The interpreter's lock guards it.
class Module {
public:
  /// Where more variants come from.
  struct Origin {
    runtime::KernelCache cache;
    runtime::Program program;
  };

  /// An artifact without a target has no code yet, and is compiled for each GPU's best target.
  Module(runtime::Artifact artifact, std::optional<Origin> origin,
         std::vector<std::string> argumentNames = {})
      : artifact(std::move(artifact)), origin(std::move(origin)),
        argumentNames(std::move(argumentNames)) {}

  /// Creates it on first use.
  runtime::Executable &executable(size_t entry, runtime::Gpu &gpu);

  /// The artifact, with the variants that calls have added since.
  runtime::Artifact snapshot() const;

  const runtime::Artifact artifact;
  const std::optional<Origin> origin;
  const std::vector<std::string> argumentNames;

private:
  std::map<std::pair<size_t, runtime::Gpu *>, std::shared_ptr<runtime::Executable>> executables;
};

} // namespace mlir::tile::python

#endif // TILE_PYTHON_MODULE_H
