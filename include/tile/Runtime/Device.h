// The few things that the runtime needs from a GPU driver or from the simulator.

#ifndef TILE_RUNTIME_DEVICE_H
#define TILE_RUNTIME_DEVICE_H

#include "tile/Runtime/Artifact.h"

#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>

namespace mlir::tile::runtime {

/// Every failure of the runtime. The message is meant for the user.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using DeviceAddress = uint64_t;

/// A `CUstream` or `hipStream_t`. Null is the default stream.
using Stream = void *;

/// A `TensorMap` with its scalars evaluated.
struct TensorMapValues {
  static constexpr int kMaxRank = 5;
  int elementBytes = 0;
  int rank = 0;
  DeviceAddress address = 0;
  std::array<uint64_t, kMaxRank> sizes{};
  /// In bytes. `strides[i]` belongs to dimension `i + 1`.
  std::array<uint64_t, kMaxRank - 1> strides{};
  std::array<uint32_t, kMaxRank> box{};
  int swizzleBytes = 0;
  bool operator==(const TensorMapValues &) const = default;
};

/// A tensor map as the kernel receives it.
struct alignas(128) EncodedTensorMap {
  std::array<std::byte, 128> bytes{};
};

/// The kernels of one variant, loaded on a device.
class LoadedCode {
public:
  virtual ~LoadedCode() = default;

  /// Queues the variant's launch number `index`. `parameters` points at each parameter's value.
  virtual void launch(size_t index, uint32_t blocks, std::span<void *> parameters,
                      Stream stream) = 0;
};

class Device {
public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  virtual int multiprocessors() const = 0;

  virtual DeviceAddress allocate(size_t bytes) = 0;
  virtual void free(DeviceAddress address) = 0;
  /// Both copies have finished when they return.
  virtual void copyIn(DeviceAddress to, std::span<const std::byte> from) = 0;
  virtual void copyOut(std::span<std::byte> to, DeviceAddress from) = 0;
  /// Waits for the stream, and throws if one of its kernels failed.
  virtual void synchronize(Stream stream) = 0;

  /// An i32 that is zero, for the kernels of one call on `stream` to use and to leave zero. No
  /// kernel that may run beside them has the same. The address 0 means that there is none.
  virtual DeviceAddress counter(Stream /*stream*/) { return 0; }

  virtual std::unique_ptr<LoadedCode> load(const Variant &variant) = 0;
  virtual void encode(const TensorMapValues &values, EncodedTensorMap &encoded) = 0;
};

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_DEVICE_H
