// The host's time in the C API, for the artifact of examples/demo.mlir on an NVIDIA GPU.

#include "tile-c/Runtime.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

static void orExit(TileError *error) {
  if (!error)
    return;
  std::fprintf(stderr, "tile-call-time: %s\n", tileErrorMessage(error));
  std::exit(1);
}

static double microseconds(int repeats, const auto &run) {
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i)
    run();
  std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / repeats;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    std::fputs("usage: tile-call-time ARTIFACT\n", stderr);
    return 1;
  }
  TileDevice *device = nullptr;
  orExit(tileDeviceGet(TileVendorNvidia, 0, &device));
  constexpr size_t kRoom = 1 << 20;
  std::array<void *, 4> buffers{};
  for (void *&buffer : buffers)
    orExit(tileDeviceAllocate(device, kRoom, &buffer));
  constexpr std::array<int32_t, 4> kEnds{70, 70, 71, 200};
  orExit(tileDeviceCopyIn(device, buffers[2], kEnds.data(), sizeof kEnds));
  constexpr std::array<int64_t, 2> kInput{200, 256};
  constexpr std::array<int64_t, 3> kWeights{4, 128, 256};
  std::array<TileTensor, 3> arguments{{{buffers[0], "bf16", 2, kInput.data(), nullptr},
                                       {buffers[1], "bf16", 3, kWeights.data(), nullptr},
                                       {buffers[2], "i32", 1, kWeights.data(), nullptr}}};

  TileProgram *program = nullptr;
  TileCall *call = nullptr;
  auto launch = [&] { orExit(tileCallLaunch(call, &buffers[3], 1, nullptr, nullptr)); };
  auto createAndLaunch = [&] {
    tileCallDestroy(call);
    orExit(tileCallCreate(program, "demo", arguments.data(), arguments.size(), &call));
    launch();
  };
  // The batches are too short to fill the stream's queue.
  auto median = [&](const auto &run) {
    std::array<double, 21> batches{};
    for (double &batch : batches) {
      orExit(tileDeviceSynchronize(device, nullptr));
      batch = microseconds(40, run);
    }
    std::ranges::sort(batches);
    return batches[batches.size() / 2];
  };
  std::printf("load and first call: %.0f us\n", microseconds(1, [&] {
                orExit(tileProgramLoadFile(device, argv[1], &program));
                createAndLaunch();
              }));
  std::printf("create and launch: %.1f us\n", median(createAndLaunch));
  std::printf("launch: %.1f us\n", median(launch));
}
