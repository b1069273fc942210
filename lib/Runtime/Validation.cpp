// Checks a manifest once, so that launches can index it without checks.

#include "tile/Runtime/Serialization.h"

#include "Support.h"

#include <bit>

using namespace mlir::tile;
using namespace mlir::tile::runtime;

namespace {
class Validator {
public:
  Validator(const Entry &entry, const Variant &variant) : entry(entry), variant(variant) {}

  void run() {
    require(variant.placements.size() == entry.arguments.size(), "a placement for each argument");
    for (size_t index = 0; index < entry.arguments.size(); ++index)
      check(variant.placements[index], entry.arguments[index]);
    for (size_t index = 0; index < variant.scalars.size(); ++index)
      check(variant.scalars[index], index);
    for (const Check &condition : variant.checks)
      checkIds({condition.holds});
    checkIds(variant.preferences);
    require(variant.resultShapes.size() == entry.results.size(), "a shape for each result");
    for (size_t index = 0; index < entry.results.size(); ++index) {
      require(variant.resultShapes[index].size() == entry.results[index].shape.size(),
              "a size for each dimension of a result");
      checkIds(variant.resultShapes[index]);
    }
    checkIds({variant.workspaceBytes});
    for (auto [argument, rows] : variant.groupEnds) {
      require(isBelow(argument, entry.arguments.size()), "group ends to be an argument");
      checkIds({rows});
    }
    for (const Launch &launch : variant.launches)
      check(launch);
  }

private:
  static bool isBelow(int64_t index, size_t count) { return static_cast<uint64_t>(index) < count; }

  void require(bool holds, const char *expected) const {
    if (!holds)
      fail("the manifest of '", entry.name, "' is invalid: expected ", expected);
  }

  void checkIds(const std::vector<ScalarId> &ids) const {
    for (ScalarId id : ids)
      require(isBelow(id, variant.scalars.size()), "every scalar that is used to exist");
  }

  void check(const Placement &placement, const TensorType &type) const {
    require(placement.contiguousDim == -1 || isBelow(placement.contiguousDim, type.shape.size()),
            "the contiguous dimension to exist");
    for (int alignment : {placement.addressAlignment, placement.rowAlignment})
      require(std::has_single_bit<unsigned>(alignment) && isBelow(alignment, kFullAlignment + 1),
              "an alignment of 1, 2, 4, 8 or 16 bytes");
  }

  void check(const Scalar &scalar, size_t position) const {
    using enum Scalar::Kind;
    if (scalar.kind >= Add)
      return require(isBelow(scalar.a, position) && isBelow(scalar.b, position),
                     "a scalar to follow its operands");
    if (scalar.kind != Size && scalar.kind != Stride && scalar.kind != Address)
      return;
    size_t arguments = entry.arguments.size();
    require(isBelow(scalar.a, arguments + entry.results.size()), "a scalar's tensor to exist");
    const TensorType &type = isBelow(scalar.a, arguments) ? entry.arguments[scalar.a]
                                                          : entry.results[scalar.a - arguments];
    require(scalar.kind == Address || isBelow(scalar.b, type.shape.size()),
            "a scalar's dimension to exist");
  }

  void check(const Launch &launch) const {
    checkIds({launch.blocks});
    require(isBelow(launch.module, variant.modules.size()), "a module for each kernel");
    require(launch.threads > 0 && launch.cluster > 0 && launch.sharedBytes >= 0,
            "a launch with threads");
    for (const Parameter &parameter : launch.parameters)
      std::visit([&](const auto &alternative) { check(alternative); }, parameter);
  }

  void check(const ScalarParameter &parameter) const {
    checkIds({parameter.value});
    require(parameter.bytes == 4 || parameter.bytes == 8, "a parameter of 4 or 8 bytes");
  }

  void check(const TensorMap &map) const {
    size_t rank = map.sizes.size();
    require(rank <= TensorMapValues::kMaxRank && map.box.size() == rank &&
                map.strides.size() + 1 == rank,
            "a tensor map with 1 to 5 sizes, as many box sizes, and one stride fewer");
    require(std::has_single_bit<unsigned>(map.elementBytes) && isBelow(map.elementBytes, 9),
            "a tensor map's elements to take 1, 2, 4 or 8 bytes");
    int swizzle = map.swizzleBytes;
    require(swizzle == 0 || swizzle == 32 || swizzle == 64 || swizzle == 128,
            "a swizzle of 0, 32, 64 or 128 bytes");
    checkIds({map.address});
    checkIds(map.sizes);
    checkIds(map.strides);
  }

  const Entry &entry;
  const Variant &variant;
};
} // namespace

void runtime::validate(const Entry &entry, const Variant &variant) {
  Validator(entry, variant).run();
}

void runtime::validate(const Artifact &artifact) {
  for (const Entry &entry : artifact.entries)
    for (const Variant &variant : entry.variants)
      validate(entry, variant);
}
