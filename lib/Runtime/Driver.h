// What the CUDA and HIP devices have in common.

#ifndef TILE_LIB_RUNTIME_DRIVER_H
#define TILE_LIB_RUNTIME_DRIVER_H

#include "Support.h"
#include "tile/Runtime/Gpu.h"
#include "tile/Runtime/Types.h"

namespace mlir::tile::runtime {

/// A driver's opaque pointer: a context, module, function or event.
using Handle = void *;

/// A vendor's shared library. It is never closed.
class DriverLibrary {
public:
  /// Takes the first of `names` that the process already uses, or else the first that opens.
  DriverLibrary(std::initializer_list<const char *> names);
  virtual ~DriverLibrary() = default;

  /// Throws if the library is too old to have the symbol.
  void *find(const char *symbol) const;

  /// The text of a status code.
  virtual const char *explain(int status) const = 0;

private:
  void *handle = nullptr;
};

/// A function of a driver that returns a status, with zero for success.
template <typename... Parameters>
class DriverFunction {
public:
  DriverFunction(const DriverLibrary *library, const char *name)
      : unchecked(reinterpret_cast<int (*)(Parameters...)>(library->find(name))), library(library),
        name(name) {}

  /// Calls the function, and throws if it fails.
  void operator()(Parameters... parameters) const {
    if (int status = unchecked(parameters...))
      fail(name, " failed: ", library->explain(status));
  }

  int (*const unchecked)(Parameters...);

private:
  const DriverLibrary *library;
  const char *name;
};

/// Lets this thread load code or allocate while a graph is being captured, until the result goes
/// out of scope. Both drivers spell the call alike.
[[nodiscard]] inline auto relaxCapture(const DriverFunction<int *> &exchangeCaptureMode) {
  int mode = 2; // CU_STREAM_CAPTURE_MODE_RELAXED, hipStreamCaptureModeRelaxed
  exchangeCaptureMode(&mode);
  return Finally([&exchangeCaptureMode, mode]() mutable { exchangeCaptureMode.unchecked(&mode); });
}

/// `Gpu::time`, with the events of either driver.
template <typename Driver>
double timeWithEvents(const Driver &driver, const std::function<void()> &enqueue, Stream stream) {
  std::array<Handle, 2> events{};
  Finally destroy([&] {
    for (Handle event : events)
      if (event)
        driver.eventDestroy.unchecked(event);
  });
  for (Handle &event : events)
    driver.eventCreate(&event, /*flags=*/0);
  driver.eventRecord(events[0], stream);
  enqueue();
  driver.eventRecord(events[1], stream);
  driver.streamSynchronize(stream);
  float milliseconds = 0;
  driver.eventElapsedTime(&milliseconds, events[0], events[1]);
  return 1e3 * milliseconds;
}

int countCudaGpus();
std::unique_ptr<Gpu> openCudaGpu(int ordinal);

int countHipGpus();
std::unique_ptr<Gpu> openHipGpu(int ordinal);

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_DRIVER_H
