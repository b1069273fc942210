// Validates a call's arguments and chooses its variant.

#include "tile/Runtime/Executable.h"

#include "Support.h"
#include "tile/Runtime/Serialization.h"

#include <algorithm>
#include <set>
#include <utility>

using namespace mlir::tile::runtime;

Executable::Executable(Device &device, Entry source, Specializer specializer,
                       std::vector<std::string> argumentNames)
    : device(device), multiprocessors(device.multiprocessors()), entry(std::move(source)),
      specializer(std::move(specializer)), argumentNames(std::move(argumentNames)) {
  for (Variant &variant : std::exchange(entry.variants, {})) {
    validate(entry, variant);
    Specialization request{entry.name, variant.placements, {}};
    for (size_t index = 0; index < entry.arguments.size(); ++index)
      if (request.placements[index].dense)
        request.placements[index].contiguousDim = std::ssize(entry.arguments[index].shape) - 1;
    add(std::move(variant), std::move(request));
  }
}

/// The scalars that `roots` depend on, in order.
static std::vector<ScalarId> stepsTo(const Variant &variant, const std::vector<ScalarId> &roots) {
  std::set<ScalarId> needed(roots.begin(), roots.end());
  for (ScalarId id = std::ssize(variant.scalars) - 1; id >= 0; --id)
    if (const Scalar &scalar = variant.scalars[id];
        needed.contains(id) && scalar.kind >= Scalar::Kind::Add)
      needed.insert({static_cast<ScalarId>(scalar.a), static_cast<ScalarId>(scalar.b)});
  return {needed.begin(), needed.end()};
}

static std::vector<ScalarId> planningSteps(const Variant &variant) {
  std::vector<ScalarId> roots = {variant.workspaceBytes};
  for (const Check &check : variant.checks)
    roots.push_back(check.holds);
  for (const std::vector<ScalarId> &shape : variant.resultShapes)
    roots.insert(roots.end(), shape.begin(), shape.end());
  for (auto [argument, rows] : variant.groupEnds)
    roots.push_back(rows);
  return stepsTo(variant, roots);
}

Executable::Slot &Executable::add(Variant variant, Specialization request) {
  std::unique_lock lock(slotsMutex);
  Slot &slot = slots.emplace_back();
  slot.variant = std::move(variant);
  slot.request = std::move(request);
  slot.tuningSteps = stepsTo(slot.variant, slot.variant.preferences);
  slot.planningSteps = planningSteps(slot.variant);
  for (ScalarId id = 0; id < std::ssize(slot.variant.scalars); ++id)
    if (!std::binary_search(slot.planningSteps.begin(), slot.planningSteps.end(), id))
      slot.launchSteps.push_back(id);
  return slot;
}

std::vector<Variant> Executable::variants() const {
  std::shared_lock lock(slotsMutex);
  std::vector<Variant> copies;
  for (const Slot &slot : slots)
    copies.push_back(slot.variant);
  return copies;
}

std::string mlir::tile::runtime::describeArgument(const Entry &entry,
                                                  std::span<const std::string> names,
                                                  size_t index) {
  return entry.name + ": argument " +
         (index < names.size() ? "'" + names[index] + "'" : std::to_string(index));
}

Call::Call(Executable &executable, std::span<const TensorView> arguments,
           const std::function<void()> &beforeWaiting)
    : executable(executable), arguments(arguments) {
  checkArguments();
  placements.reserve(arguments.size());
  for (const TensorView &argument : arguments)
    placements.push_back(argument.placement());

  slot = findVariant();
  if (!slot || !slot->loaded.load(std::memory_order_acquire)) {
    if (beforeWaiting)
      beforeWaiting();
    std::lock_guard lock(executable.coldMutex);
    // Another thread may have done the work while this one waited.
    slot = findVariant();
    if (!slot)
      slot = &compileVariant();
    if (!slot->code)
      slot->code = executable.device.load(slot->variant);
    slot->loaded.store(true, std::memory_order_release);
  }

  evaluate(variant(), slot->planningSteps);
  for (const Check &check : variant().checks)
    if (!values[check.holds])
      fail(executable.entry.name, ": ", check.message, "; the arguments are", [&] {
        std::string types;
        for (const TensorView &argument : arguments)
          types += (types.empty() ? " " : ", ") + typeName(argument.element, argument.sizes);
        return types;
      }());
  resultShapes.reserve(variant().resultShapes.size());
  for (const std::vector<ScalarId> &ids : variant().resultShapes) {
    auto &shape = resultShapes.emplace_back(ids.size());
    std::transform(ids.begin(), ids.end(), shape.begin(), [&](ScalarId id) { return values[id]; });
    if (!matchesShape(shape, shape))
      fail(executable.entry.name, ": these arguments give a result a negative size");
  }
}

void Call::checkArguments() const {
  const Entry &entry = executable.entry;
  if (arguments.size() != entry.arguments.size())
    fail(entry.name, ": expected ", entry.arguments.size(), " arguments, found ", arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) {
    const TensorView &view = arguments[index];
    const TensorType &type = entry.arguments[index];
    auto reject = [&](const auto &...parts) {
      fail(executable.describe(index), ": expected ", parts...);
    };
    if (view.element != type.element || !matchesShape(type.shape, view.sizes))
      reject(typeName(type.element, type.shape), ", found ", typeName(view.element, view.sizes));
    if (!view.strides.empty() && view.strides.size() != view.sizes.size())
      reject(view.sizes.size(), " strides, found ", view.strides.size());
    if (view.isEmpty())
      continue;
    if (!view.address || view.address % elementBytes(view.element))
      reject("the address of an element of ", elementBytes(view.element), " bytes, found ",
             reinterpret_cast<void *>(view.address));
    for (size_t dim = 0; dim < view.strides.size(); ++dim)
      if (view.strides[dim] < 0 && view.sizes[dim] > 1)
        reject("no negative stride, found ", view.strides[dim], " in dimension ", dim);
  }
}

bool Call::isRight(const Variant &candidate) const {
  return std::ranges::equal(placements, candidate.placements) ||
         std::ranges::equal(arguments, candidate.placements, &TensorView::keeps);
}

bool Call::isTuned(const Variant &candidate, std::span<const ScalarId> steps) {
  evaluate(candidate, steps);
  return std::all_of(candidate.preferences.begin(), candidate.preferences.end(),
                     [&](ScalarId id) { return values[id] != 0; });
}

bool Call::wasCompiledForShapes(const Executable::Slot &candidate) const {
  const auto &shapes = candidate.request.typicalShapes;
  return std::equal(shapes.begin(), shapes.end(), arguments.begin(), arguments.end(),
                    [](const std::vector<int64_t> &shape, const TensorView &argument) {
                      return matchesShape(shape, argument.sizes);
                    });
}

/// How much a variant assumes. The more, the faster it is likely to be.
static int strength(const Variant &variant) {
  int sum = 0;
  for (const Placement &placement : variant.placements)
    sum += placement.dense + placement.addressAlignment + placement.rowAlignment +
           (placement.dense || placement.contiguousDim >= 0);
  return sum;
}

/// Returns null if the call should compile.
Executable::Slot *Call::findVariant() {
  std::shared_lock lock(executable.slotsMutex);
  int samePlacements = 0;
  for (Executable::Slot &candidate : executable.slots) {
    const auto &requested = candidate.request.placements;
    if (!std::equal(requested.begin(), requested.end(), placements.begin()))
      continue;
    ++samePlacements;
    if ((isTuned(candidate.variant, candidate.tuningSteps) || wasCompiledForShapes(candidate)) &&
        isRight(candidate.variant))
      return &candidate;
  }
  if (executable.specializer && samePlacements < Executable::kMaxTunedVariants)
    return nullptr;

  Executable::Slot *best = nullptr;
  std::pair<int, bool> bestRank;
  for (Executable::Slot &candidate : executable.slots) {
    if (!isRight(candidate.variant))
      continue;
    std::pair rank(strength(candidate.variant), isTuned(candidate.variant, candidate.tuningSteps));
    if (!best || rank > bestRank) {
      best = &candidate;
      bestRank = rank;
    }
  }
  return best;
}

static std::string describe(const Placement &placement) {
  std::string layout = placement.dense ? "dense"
                       : placement.contiguousDim < 0
                           ? "strided"
                           : "contiguous in dimension " + std::to_string(placement.contiguousDim);
  return layout + ", its address aligned to " + std::to_string(placement.addressAlignment) +
         " bytes and its rows to " + std::to_string(placement.rowAlignment);
}

Executable::Slot &Call::compileVariant() {
  const Entry &entry = executable.entry;
  auto requireRight = [&](const Variant &candidate) {
    for (size_t index = 0; index < arguments.size(); ++index)
      if (!arguments[index].keeps(candidate.placements[index]))
        fail(executable.describe(index), ": the code was compiled for a tensor that is ",
             describe(candidate.placements[index]), ", but this one is ",
             describe(placements[index]));
  };
  if (!executable.specializer) {
    if (!executable.slots.empty())
      requireRight(executable.slots.front().variant);
    fail(entry.name, ": the artifact has no code that ", executable.device.name(), " can load");
  }

  Specialization request{entry.name, {placements.begin(), placements.end()}, {}};
  for (const TensorView &argument : arguments)
    request.typicalShapes.emplace_back(argument.sizes.begin(), argument.sizes.end());
  Variant fresh = executable.specializer(request, [&](const Variant &candidate) {
    validate(entry, candidate);
    return isRight(candidate) && isTuned(candidate, stepsTo(candidate, candidate.preferences));
  });
  validate(entry, fresh);
  requireRight(fresh);
  return executable.add(std::move(fresh), std::move(request));
}

void Call::checkGroupEnds(int argument, std::span<const int64_t> ends) const {
  for (auto [holder, rowsId] : variant().groupEnds) {
    if (holder != argument)
      continue;
    int64_t start = 0, rows = values[rowsId];
    for (size_t group = 0; group < ends.size(); start = ends[group++])
      if (ends[group] < start || ends[group] > rows)
        fail(executable.describe(argument), ": expected the end of group ", group,
             " to lie between ", start, " and ", rows, ", found ", ends[group]);
  }
}
