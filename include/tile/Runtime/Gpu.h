// Real devices, through a driver that is opened at run time.

#ifndef TILE_RUNTIME_GPU_H
#define TILE_RUNTIME_GPU_H

#include "tile/Runtime/Device.h"

#include <functional>
#include <optional>
#include <string_view>

namespace mlir::tile::runtime {

enum class Vendor : uint8_t { Nvidia, Amd };

/// A GPU. Any thread may use it, whichever device is current there. Code stays loaded until the
/// process ends, because queued launches and captured graphs refer to it.
class Gpu : public Device {
public:
  /// The target to compile for, such as "sm_90a".
  virtual std::string bestTarget() const = 0;

  /// Whether the GPU can load code of that target and format.
  virtual bool canLoad(std::string_view target, CodeFormat format) const = 0;

  /// Queues the setting of `bytes` bytes to `value`.
  virtual void fill(DeviceAddress address, std::byte value, size_t bytes, Stream stream) = 0;

  /// Runs `enqueue`, waits, and returns the microseconds that the stream spent on what it queued.
  virtual double time(const std::function<void()> &enqueue, Stream stream) = 0;

  /// Whether the GPU can run the target in some format.
  bool canRun(std::string_view target) const;

  /// The format to ask the compiler for, if its default may not load. A cubin is tied to one
  /// generation of GPUs, while PTX also runs on later ones.
  std::optional<CodeFormat> requiredFormat(std::string_view target) const;
};

/// The GPU with that number, which lives as long as the process. Throws `Error` if there is no
/// driver or no such GPU.
Gpu &getGpu(Vendor vendor, int ordinal);

/// The first GPU that can run `target`. Without one it returns null, and explains in `whyNot`.
Gpu *findGpu(std::string_view target, std::string &whyNot);

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_GPU_H
