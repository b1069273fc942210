#include "tile/Runtime/Serialization.h"

#include "Fixtures.h"

using namespace mlir::tile::runtime;
using namespace mlir::tile::runtime::fixtures;

static Artifact sampleArtifact() {
  Variant other = sampleVariant();
  other.format = CodeFormat::Hsaco;
  other.modules = {"", std::string("\n\0\xff", 3)};
  other.launches[0].module = 1;
  other.groupEnds = {{0, Rows}};
  other.preferences = {Few};
  other.launches[0].startsEarly = true;
  return {"sm_90a", {sampleEntry({sampleVariant(), other})}};
}

TEST(Serialization, RoundTrips) {
  EXPECT_EQ(deserializeArtifact(serialize(sampleArtifact())), sampleArtifact());
}

TEST(Serialization, RefusesEveryTruncationAndFlippedByte) {
  std::string bytes = serialize(sampleArtifact());
  for (size_t position = 0; position < bytes.size(); ++position) {
    EXPECT_THROW(deserializeArtifact(bytes.substr(0, position)), Error);
    std::string damaged = bytes;
    damaged[position] ^= 4;
    EXPECT_THROW(deserializeArtifact(damaged), Error);
  }
}

TEST(Serialization, NamesANewerVersion) {
  EXPECT_TRUE(failsWith([] { deserializeArtifact("TILE-ARTIFACT 99\nanything"); },
                        "format version 99, but this runtime reads version 1"));
}

TEST(Serialization, RefusesIndicesOutOfRange) {
  using Damage = void (*)(Variant &);
  for (Damage damage : std::initializer_list<Damage>{
           [](Variant &v) { v.workspaceBytes = 99; }, [](Variant &v) { v.preferences = {-1}; },
           [](Variant &v) { v.scalars[Blocks].a = Blocks; },
           [](Variant &v) { v.scalars[Rows].b = 2; }, [](Variant &v) { v.scalars[Out].a = 2; },
           [](Variant &v) { v.placements.clear(); },
           [](Variant &v) { v.placements[0].contiguousDim = 2; },
           [](Variant &v) { v.resultShapes[0].pop_back(); },
           [](Variant &v) { v.groupEnds = {{1, Rows}}; },
           [](Variant &v) { std::get<TensorMap>(v.launches[0].parameters[2]).strides.clear(); }}) {
    Artifact artifact = sampleArtifact();
    damage(artifact.entries[0].variants[0]);
    EXPECT_TRUE(failsWith([&] { deserializeArtifact(serialize(artifact)); },
                          "the manifest of 'sample' is invalid"));
  }
}

TEST(Serialization, SpecializationRoundTrips) {
  Specialization given{"a \"name\"", {{false, 0, 2, 4}}, {{3, 1LL << 40}}};
  Specialization parsed = parseSpecialization(toJson(given));
  EXPECT_EQ(parsed.entry, given.entry);
  EXPECT_EQ(parsed.placements, given.placements);
  EXPECT_EQ(parsed.typicalShapes, given.typicalShapes);
  EXPECT_TRUE(failsWith([] { parseSpecialization("{}"); }, "expected a specialization"));
}
