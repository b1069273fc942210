// The harness must notice what wrong kernels do.

#include "tile/Tools/Harness.h"

#include "Fixtures.h"

#include <cmath>

using namespace mlir::tile;
using namespace mlir::tile::runtime;
using namespace mlir::tile::runtime::fixtures;

static ReferenceTensor floats(std::vector<float> values) {
  auto bytes = std::as_bytes(std::span(values));
  return {{ElementType::F32, {std::ssize(values)}}, {bytes.begin(), bytes.end()}};
}

static std::string mismatch(std::vector<float> found, std::vector<float> expected) {
  return compareTensors(floats(found), floats(expected), 1e-4).mismatch;
}

TEST(Compare, CatchesOneWrongElementAmongMany) {
  std::vector<float> expected(100000, 1), found = expected;
  found[7] = 1.0001;
  EXPECT_EQ(mismatch(found, expected), "");
  found[7] = 1.001;
  EXPECT_EQ(mismatch(found, expected),
            "1 of 100000 elements are wrong; at [7] expected 1.0000e+00, found 1.0010e+00");
}

TEST(Compare, NeedsNanAndInfinityOnBothSides) {
  EXPECT_EQ(mismatch({NAN, INFINITY, 0}, {NAN, INFINITY, 0}), "");
  for (auto [found, expected] :
       {std::pair{NAN, 1.f}, {1.f, NAN}, {INFINITY, 1.f}, {INFINITY, -INFINITY}})
    EXPECT_NE(mismatch({found}, {expected}), "");
}

/// Runs a kernel that copies `count` elements of an 8x8 matrix to `shift` elements into its result.
static Comparison runCopy(int count, int shift, Storage storage = {}) {
  FakeDevice device;
  device.onLaunch = [&](uint32_t, std::span<void *> parameters) {
    const auto &map = *static_cast<TensorMapValues *>(parameters[2]);
    const auto *in = reinterpret_cast<const int16_t *>(map.address);
    for (int index = 0; index < count; ++index)
      (*static_cast<int16_t **>(parameters[1]))[shift + index] =
          in[index / 8 * map.strides[0] / 2 + index % 8];
  };
  Variant variant = sampleVariant();
  variant.placements = {{false, 1, 2, 2}};
  Executable executable(device, sampleEntry({variant}));
  std::mt19937_64 random;
  ReferenceTensor input = randomTensor({ElementType::F16, {8, 8}}, random);
  GuardedCall call(device, executable, input, storage, /*guardBytes=*/256);
  call.launch();
  return compareTensors(call.finish()[0], input, 0);
}

TEST(GuardedCall, PlacesArguments) {
  EXPECT_EQ(runCopy(64, 0).mismatch, "");
  EXPECT_EQ(runCopy(64, 0, {.offset = 1, .padding = 3}).mismatch, "");
  EXPECT_EQ((Storage{Storage::Order::Transposed, 0, 1}.strides({2, 3, 4})),
            (std::vector<int64_t>{16, 1, 4}));
  EXPECT_EQ(Storage{Storage::Order::ColumnMajor}.strides({2, 3, 4}),
            (std::vector<int64_t>{1, 2, 6}));
}

TEST(GuardedCall, ShowsSkippedAndStrayStores) {
  EXPECT_TRUE(runCopy(63, 0).mismatch.starts_with("1 of 64 elements are wrong; at [7, 7]"));
  EXPECT_TRUE(failsWith([] { runCopy(64, 1); }, "a kernel wrote past result 0"));
  EXPECT_TRUE(failsWith([] { runCopy(64, -1); }, "a kernel wrote before result 0"));
}
