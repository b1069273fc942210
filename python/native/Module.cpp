#include "Module.h"

#include <algorithm>

using namespace mlir::tile::python;
using namespace mlir::tile::runtime;

Executable &Module::executable(size_t index, Gpu &gpu) {
  if (auto found = executables.find({index, &gpu}); found != executables.end())
    return *found->second;

  std::string target = artifact.target.empty() ? gpu.bestTarget() : artifact.target;
  if (!gpu.canRun(target))
    throw Error(gpu.name() + " cannot run " + target + "; compile for " + gpu.bestTarget());
  Entry entry = artifact.entries.at(index);
  std::erase_if(entry.variants,
                [&](const Variant &variant) { return !gpu.canLoad(target, variant.format); });
  Specializer specializer;
  if (origin)
    specializer = origin->cache.specializer(
        {origin->program.source, target, origin->program.schedule, gpu.requiredFormat(target)});
  auto created = std::make_shared<Executable>(gpu, std::move(entry), specializer, argumentNames);
  return *(executables[{index, &gpu}] = created);
}

Artifact Module::snapshot() const {
  Artifact copy = artifact;
  for (const auto &[key, executable] : executables) {
    std::vector<Variant> &known = copy.entries[key.first].variants;
    for (Variant &variant : executable->variants())
      if (std::find(known.begin(), known.end(), variant) == known.end())
        known.push_back(std::move(variant));
  }
  return copy;
}
