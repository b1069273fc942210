// The CUDA and HIP devices, against the libraries of test/StandIns.

#include "tile/Runtime/Gpu.h"

#include "Fixtures.h"
#include "Log.h"

#include <set>
#include <thread>

using namespace mlir::tile::runtime;
using namespace mlir::tile::runtime::fixtures;

static void checkMemoryAndTiming(Gpu &gpu) {
  std::array<std::byte, 3> in = {std::byte(1), std::byte(2), std::byte(3)}, out;
  DeviceAddress address = gpu.allocate(in.size());
  gpu.copyIn(address, in);
  EXPECT_EQ(gpu.time([&] { gpu.fill(address + 1, std::byte(9), 1, nullptr); }, nullptr), 250);
  gpu.copyOut(out, address);
  gpu.free(address);
  EXPECT_EQ(out, (std::array{std::byte(1), std::byte(9), std::byte(3)}));
  gpu.free(gpu.allocate(0));
}

#if HAVE_CUDA_STAND_IN

TEST(Cuda, KnowsWhatItRuns) {
  Gpu &hopper = getGpu(Vendor::Nvidia, 0), &ampere = getGpu(Vendor::Nvidia, 1);
  EXPECT_EQ(hopper.name(), "Stand-in H100");
  EXPECT_EQ(hopper.multiprocessors(), 132);
  EXPECT_EQ(hopper.bestTarget(), "sm_90a");
  EXPECT_EQ(ampere.bestTarget(), "sm_86");
  EXPECT_EQ(hopper.requiredFormat("sm_80"), CodeFormat::Ptx);
  EXPECT_EQ(hopper.requiredFormat("sm_90a"), std::nullopt);
  EXPECT_EQ(ampere.requiredFormat("sm_80"), std::nullopt);
  EXPECT_FALSE(ampere.canRun("sm_89"));
  EXPECT_FALSE(ampere.canRun("sm_90a"));
  EXPECT_FALSE(hopper.canRun("gfx942"));
  EXPECT_TRUE(failsWith([] { getGpu(Vendor::Nvidia, 2); }, "cuDeviceGet failed: error 101"));
}

TEST(Cuda, KernelsThatMayOverlapNeverShareACounter) {
  Gpu &gpu = getGpu(Vendor::Nvidia, 0);
  auto side = reinterpret_cast<Stream>(77), capturing = reinterpret_cast<Stream>(2);
  std::set counters{gpu.counter(nullptr), gpu.counter(side), gpu.counter(capturing),
                    gpu.counter(capturing)};
  EXPECT_EQ(counters.size(), 4);
  EXPECT_TRUE(counters.contains(gpu.counter(side)));
  for (DeviceAddress counter : counters) {
    std::array<std::byte, 4> value{std::byte(1)};
    gpu.copyOut(value, counter);
    EXPECT_EQ(value, decltype(value){});
  }

  DeviceAddress last = 1;
  for (int capture = 0; capture < 1 << 18; ++capture)
    last = gpu.counter(capturing);
  EXPECT_EQ(last, 0);
}

TEST(Cuda, LaunchesFromAnyThreadOnAnyGpu) {
  Variant variant = sampleVariant();
  variant.launches[0].cluster = 2;
  variant.launches[0].startsEarly = true;
  Executable first(getGpu(Vendor::Nvidia, 0), sampleEntry({variant}));
  Executable second(getGpu(Vendor::Nvidia, 1), sampleEntry());
  takeCudaLog();
  std::jthread([&] { callSample(first, {{100, 72}}, reinterpret_cast<Stream>(77)); }).join();
  EXPECT_STREQ(takeCudaLog(), "load ptx\n"
                              "map bytes 2 sizes [72,100] strides [144] box [64,32] swizzle 128\n"
                              "launch kernel gpu 0 grid [2,1,1] block [128,1,1] shared 100000 "
                              "stream 77 cluster=[2,1,1] early first 100\n");
  callSample(second, {{5, 0}});
  callSample(second, {{6, 0}});
  EXPECT_STREQ(takeCudaLog(),
               "load ptx\n"
               "launch kernel gpu 1 grid [1,1,1] block [128,1,1] shared 100000 stream 0 first 5\n"
               "launch kernel gpu 1 grid [1,1,1] block [128,1,1] shared 100000 stream 0 first 6\n");
}

TEST(Cuda, EncodesEachElementSizeAndSwizzle) {
  Gpu &gpu = getGpu(Vendor::Nvidia, 0);
  takeCudaLog();
  for (auto [bytes, swizzle] : {std::pair{1, 0}, {2, 32}, {4, 64}, {8, 128}}) {
    EncodedTensorMap encoded;
    gpu.encode({bytes, 1, 0x1000, {99}, {}, {16}, swizzle}, encoded);
    EXPECT_EQ(takeCudaLog(), "map bytes " + std::to_string(bytes) +
                                 " sizes [99] strides [] box [16] swizzle " +
                                 std::to_string(swizzle) + "\n");
  }
}

TEST(Cuda, EncodesAMapOnceUntilItChanges) {
  Gpu &gpu = getGpu(Vendor::Nvidia, 0);
  TensorMapValues map{2, 2, 0x5000, {8, 8}, {16}, {8, 8}, 0};
  EncodedTensorMap encoded;
  gpu.encode(map, encoded);
  takeCudaLog();
  gpu.encode(map, encoded);
  EXPECT_STREQ(takeCudaLog(), "");
  map.strides[0] = 32;
  gpu.encode(map, encoded);
  EXPECT_STREQ(takeCudaLog(), "map bytes 2 sizes [8,8] strides [32] box [8,8] swizzle 0\n");
}

TEST(Cuda, ShowsTheJitLog) {
  Variant variant = sampleVariant();
  variant.modules = {"bad"};
  EXPECT_TRUE(failsWith([&] { getGpu(Vendor::Nvidia, 0).load(variant); },
                        "cannot load the ptx: error 218\nline 1: syntax error"));
}

TEST(Cuda, MovesMemoryAndTimes) { checkMemoryAndTiming(getGpu(Vendor::Nvidia, 1)); }

#else

TEST(Cuda, StandIn) { GTEST_SKIP() << "the stand-in for CUDA needs the Toolkit's cuda.h"; }

#endif

TEST(Hip, FindsTheGpuOfATarget) {
  std::string whyNot;
  Gpu *gpu = findGpu("gfx942", whyNot);
  ASSERT_EQ(gpu, &getGpu(Vendor::Amd, 1));
  EXPECT_EQ(gpu->name(), "Stand-in MI300X");
  EXPECT_EQ(gpu->multiprocessors(), 304);
  EXPECT_EQ(findGpu("gfx950", whyNot), nullptr);
  EXPECT_EQ(whyNot, "Stand-in MI300X cannot run gfx950");
}

TEST(Hip, LaunchesAndRestoresTheCurrentGpu) {
  Gpu &gpu = getGpu(Vendor::Amd, 1);
  Variant variant = sampleVariant();
  variant.format = CodeFormat::Hsaco;
  variant.launches[0].parameters.pop_back();
  EXPECT_TRUE(failsWith([&] { gpu.load(variant); }, "hipModuleLoadData failed: device kernel"));
  variant.modules = {"\177ELF"};
  Executable executable(gpu, sampleEntry({variant}));
  callSample(executable, {{1, 8}});
  takeHipLog();
  callSample(executable, {{100, 8}}, reinterpret_cast<Stream>(77));
  EXPECT_STREQ(takeHipLog(),
               "device 1\n"
               "launch kernel grid 2 1 1 block 128 1 1 shared 100000 stream 77 first 100\n"
               "device 0\n");
  EXPECT_TRUE(failsWith([&] { gpu.load(variant)->launch(0, 1 << 25, {}, nullptr); },
                        "fewer than 2^32 threads"));
}

TEST(Hip, MovesMemoryAndTimes) { checkMemoryAndTiming(getGpu(Vendor::Amd, 0)); }
