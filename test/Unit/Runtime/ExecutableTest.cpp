#include "Fixtures.h"

#include <thread>

using namespace mlir::tile::runtime;
using namespace mlir::tile::runtime::fixtures;

static thread_local int allocations = 0;

void *operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void *operator new(size_t bytes, std::align_val_t alignment) {
  ++allocations;
  return std::aligned_alloc(static_cast<size_t>(alignment), bytes);
}
void operator delete(void *address) noexcept { std::free(address); }
void operator delete(void *address, size_t) noexcept { std::free(address); }

namespace {
struct ExecutableTest : testing::Test {
  /// A compiler that numbers its variants, after `adjust` has changed them.
  Specializer compiler(std::function<void(Variant &)> adjust = [](Variant &) {}) {
    return [this, adjust](const Specialization &request, const VariantFilter &) {
      Variant variant = sampleVariant();
      variant.placements = request.placements;
      variant.launches[0].parameters.pop_back();
      variant.modules = {std::to_string(++compiles)};
      adjust(variant);
      return variant;
    };
  }

  FakeDevice device;
  int compiles = 0;
};
} // namespace

TEST_F(ExecutableTest, PassesScalarsAndTensorMaps) {
  int launches = 0;
  device.onLaunch = [&](uint32_t blocks, std::span<void *> parameters) {
    ++launches;
    EXPECT_EQ(blocks, 3u);
    EXPECT_EQ(*static_cast<int32_t *>(parameters[0]), 130);
    EXPECT_EQ(*static_cast<DeviceAddress *>(parameters[1]), kResult);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(parameters[2]) % 64, 0u);
    const auto &map = *static_cast<TensorMapValues *>(parameters[2]);
    EXPECT_EQ(map.address, 0x1000u);
    EXPECT_EQ(map.sizes, (std::array<uint64_t, 5>{72, 130}));
    EXPECT_EQ(map.strides[0], 144u);
  };
  Executable executable(device, sampleEntry());
  Tensor tensor{{130, 72}};
  TensorView view = tensor.view();
  Call call(executable, {&view, 1});
  EXPECT_EQ(std::vector(call.resultShape(0).begin(), call.resultShape(0).end()), tensor.sizes);
  EXPECT_EQ(call.workspaceBytes(), 3u);
  call.launch({&kResult, 1}, kWorkspace, nullptr);
  EXPECT_EQ(launches, 1);
}

TEST_F(ExecutableTest, SkipsEmptyLaunchesAndZeroesEmptyMaps) {
  int launches = 0;
  device.onLaunch = [&](uint32_t, std::span<void *> parameters) {
    ++launches;
    EXPECT_EQ(static_cast<EncodedTensorMap *>(parameters[2])->bytes, EncodedTensorMap().bytes);
  };
  Executable executable(device, sampleEntry());
  callSample(executable, {{0, 64}, {}, 0});
  EXPECT_EQ(launches, 0);
  callSample(executable, {{5, 0}, {}, 0});
  EXPECT_EQ(launches, 1);
}

TEST_F(ExecutableTest, NamesTheBadArgument) {
  Executable executable(device, sampleEntry(), {}, {"x"});
  auto refuses = [&](const Tensor &tensor, std::string_view message) {
    return failsWith([&] { callSample(executable, tensor); }, message);
  };
  EXPECT_TRUE(
      refuses({{8}}, "sample: argument 'x': expected tensor<?x?xf16>, found tensor<8xf16>"));
  EXPECT_TRUE(refuses({{8, 8}, {-8, 1}}, "'x': expected no negative stride"));
  EXPECT_TRUE(refuses({{8, 8}, {}, 0x1001}, "'x': expected the address of an element"));
  EXPECT_TRUE(refuses({{8, 8}, {1, 8}}, "but this one is contiguous in dimension 0"));
  EXPECT_TRUE(refuses({{1001, 8}}, "too many rows; the arguments are tensor<1001x8xf16>"));
  EXPECT_TRUE(failsWith([&] { Call(executable, {}); }, "expected 1 arguments, found 0"));
}

TEST_F(ExecutableTest, TakesTheStrongestRightVariant) {
  Variant strided = sampleVariant();
  strided.placements = {{false, -1, 2, 2}};
  strided.modules = {"strided"};
  Variant rows = strided;
  rows.placements = {{false, 1, 16, 16}};
  rows.modules = {"rows"};
  Executable executable(device, sampleEntry({strided, rows}));
  EXPECT_EQ(callSample(executable, {{8, 8}}), "rows");
  EXPECT_EQ(callSample(executable, {{8, 8}, {1, 8}}), "strided");
}

TEST_F(ExecutableTest, CompilesOnceForEachPlacement) {
  Executable executable(device, sampleEntry({}), compiler());
  EXPECT_EQ(callSample(executable, {{8, 8}, {9, 1}}), "1");
  EXPECT_EQ(callSample(executable, {{8, 8}}), "2");
  EXPECT_EQ(callSample(executable, {{500, 64}}), "2");
  EXPECT_EQ(callSample(executable, {{70, 8}, {11, 1}}), "1");
  EXPECT_EQ(device.loads, 2);
}

TEST_F(ExecutableTest, AcceptsThatTheCompilerAssumedLess) {
  Executable executable(device, sampleEntry({}),
                        compiler([](Variant &variant) { variant.placements[0].rowAlignment = 2; }));
  for (int64_t rows : {8, 9, 10})
    EXPECT_EQ(callSample(executable, {{rows, 8}}), "1");
}

TEST_F(ExecutableTest, CompilesWhenPreferencesFail) {
  Variant few = sampleVariant();
  few.preferences = {Few};
  Executable executable(device, sampleEntry({few}), compiler());
  EXPECT_EQ(callSample(executable, {{64, 8}}), "code");
  EXPECT_EQ(callSample(executable, {{65, 8}}), "1");
  EXPECT_EQ(callSample(executable, {{1, 8}}), "code");
  Executable aheadOfTime(device, sampleEntry({few}));
  EXPECT_EQ(callSample(aheadOfTime, {{65, 8}}), "code");
}

TEST_F(ExecutableTest, StopsCompilingWhenNoVariantIsEverTuned) {
  Executable executable(device, sampleEntry({}),
                        compiler([](Variant &variant) { variant.preferences = {Few}; }));
  EXPECT_EQ(callSample(executable, {{65, 8}}), "1");
  EXPECT_EQ(callSample(executable, {{65, 8}}), "1");
  for (int64_t rows = 66; rows < 200; ++rows)
    callSample(executable, {{rows, 8}});
  EXPECT_EQ(compiles, Executable::kMaxTunedVariants);
}

TEST_F(ExecutableTest, ThreadsShareOneCompilation) {
  Executable executable(device, sampleEntry({}),
                        compiler([](Variant &) { std::this_thread::yield(); }));
  {
    std::vector<std::jthread> threads;
    for (int64_t thread = 0; thread < 8; ++thread)
      threads.emplace_back([&, thread] {
        for (int64_t rows = 2; rows < 200; ++rows)
          callSample(executable, {{rows, 8}, {8 + thread % 2, 1}});
      });
  }
  EXPECT_EQ(compiles, 2);
  EXPECT_EQ(device.loads, 2);
}

TEST_F(ExecutableTest, WarmCallsLeaveTheHeapAlone) {
  Executable executable(device, sampleEntry());
  Tensor tensor{{130, 72}};
  callSample(executable, tensor);
  ASSERT_GT(allocations, 0);
  allocations = 0;
  callSample(executable, tensor);
  EXPECT_EQ(allocations, 0);
}

TEST_F(ExecutableTest, ChecksGroupEnds) {
  Variant variant = sampleVariant();
  variant.groupEnds = {{0, Rows}};
  Executable executable(device, sampleEntry({variant}));
  Tensor tensor{{10, 8}};
  TensorView view = tensor.view();
  Call call(executable, {&view, 1});
  auto check = [&](std::vector<int64_t> ends) {
    return [&, ends] { call.checkGroupEnds(0, ends); };
  };
  EXPECT_NO_THROW(check({0, 4, 4, 10})());
  EXPECT_TRUE(failsWith(check({5, 4}), "group 1 to lie between 5 and 10, found 4"));
  EXPECT_TRUE(failsWith(check({-1}), "group 0 to lie between 0 and 10, found -1"));
  EXPECT_TRUE(failsWith(check({11}), "found 11"));
}
