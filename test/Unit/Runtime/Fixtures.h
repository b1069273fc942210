// A small manifest and a device that runs nothing, for tests of the runtime.

#ifndef TILE_TEST_UNIT_RUNTIME_FIXTURES_H
#define TILE_TEST_UNIT_RUNTIME_FIXTURES_H

#include "tile/Runtime/Executable.h"

#include <gtest/gtest.h>

#include <cstring>

namespace mlir::tile::runtime::fixtures {

/// Positions in the scalars of `sampleVariant`.
enum SampleScalar : ScalarId {
  Rows,
  Columns,
  TileRows,
  Blocks,
  In,
  Out,
  Step,
  Two,
  Pitch,
  Limit,
  Fits,
  Few
};

/// Maps an f16 matrix to one of the same shape, 64 rows to a block, up to 1,000 rows.
inline Variant sampleVariant() {
  using enum Scalar::Kind;
  Variant variant;
  variant.placements = {Placement()};
  variant.scalars = {
      {Size, 0, 0},     {Size, 0, 1},     {Constant, 64},           {CeilDiv, Rows, TileRows},
      {Address, 0},     {Address, 1},     {Stride, 0, 0},           {Constant, 2},
      {Mul, Step, Two}, {Constant, 1000}, {LessEqual, Rows, Limit}, {LessEqual, Rows, TileRows}};
  variant.checks = {{Fits, "too many rows"}};
  variant.resultShapes = {{Rows, Columns}};
  variant.workspaceBytes = Blocks;
  variant.launches = {{.kernel = "kernel",
                       .blocks = Blocks,
                       .threads = 128,
                       .sharedBytes = 100000,
                       .parameters = {ScalarParameter{Rows, 4}, ScalarParameter{Out, 8},
                                      TensorMap{2, In, {Columns, Rows}, {Pitch}, {64, 32}, 128}}}};
  variant.modules = {"code"};
  return variant;
}

inline Entry sampleEntry(std::vector<Variant> variants = {sampleVariant()}) {
  TensorType type{ElementType::F16, {kDynamic, kDynamic}};
  return {"sample", {type}, {type}, std::move(variants)};
}

/// An f16 tensor that owns its sizes and strides.
struct Tensor {
  std::vector<int64_t> sizes, strides;
  DeviceAddress address = 0x1000;
  TensorView view() const { return {address, ElementType::F16, sizes, strides}; }
};

constexpr DeviceAddress kResult = 0x2000, kWorkspace = 0x3000;

/// Calls an executable of `sampleEntry`, and returns the code of the variant that ran.
inline const std::string &callSample(Executable &executable, const Tensor &tensor,
                                     Stream stream = nullptr) {
  TensorView view = tensor.view();
  Call call(executable, {&view, 1});
  call.launch({&kResult, 1}, kWorkspace, stream);
  return call.variant().modules.front();
}

/// Its memory is the host's, and its kernels are `onLaunch`.
class FakeDevice : public Device {
public:
  std::string name() const override { return "the fake"; }
  int multiprocessors() const override { return 7; }
  DeviceAddress allocate(size_t bytes) override {
    return reinterpret_cast<DeviceAddress>(std::aligned_alloc(256, (bytes + 255) / 256 * 256));
  }
  void free(DeviceAddress address) override { std::free(reinterpret_cast<void *>(address)); }
  void copyIn(DeviceAddress to, std::span<const std::byte> from) override {
    std::memcpy(reinterpret_cast<void *>(to), from.data(), from.size());
  }
  void copyOut(std::span<std::byte> to, DeviceAddress from) override {
    std::memcpy(to.data(), reinterpret_cast<void *>(from), to.size());
  }
  void synchronize(Stream) override {}
  void encode(const TensorMapValues &values, EncodedTensorMap &encoded) override {
    std::memcpy(encoded.bytes.data(), &values, sizeof(values));
  }
  std::unique_ptr<LoadedCode> load(const Variant &) override {
    ++loads;
    return std::make_unique<Code>(*this);
  }

  std::function<void(uint32_t, std::span<void *>)> onLaunch = [](auto, auto) {};
  int loads = 0;

private:
  struct Code : LoadedCode {
    explicit Code(FakeDevice &device) : device(device) {}
    void launch(size_t, uint32_t blocks, std::span<void *> parameters, Stream) override {
      device.onLaunch(blocks, parameters);
    }
    FakeDevice &device;
  };
};

/// Passes if `action` throws an `Error` whose message contains `part`.
inline testing::AssertionResult failsWith(const std::function<void()> &action,
                                          std::string_view part) {
  try {
    action();
  } catch (const Error &error) {
    return testing::AssertionResult(std::string_view(error.what()).find(part) !=
                                    std::string_view::npos)
           << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

} // namespace mlir::tile::runtime::fixtures

#endif // TILE_TEST_UNIT_RUNTIME_FIXTURES_H
