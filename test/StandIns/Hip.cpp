// A HIP library with a gfx90a and a gfx942, whose memory is the host's. Signatures and offsets are
// those of hip_runtime_api.h in ROCm 6.3.

#include "Log.h"

#include <cstdint>
#include <cstring>

namespace {
enum Status { Success = 0, InvalidValue = 1, InvalidDevice = 101, InvalidImage = 200 };

struct Function {
  std::string name;
  int device;
};
} // namespace

static thread_local int currentDevice = 0;
static thread_local int captureMode = 0;
static Log calls;

extern "C" {

const char *takeHipLog() { return calls.take(); }

int hipInit(unsigned flags) { return flags ? InvalidValue : Success; }

const char *hipGetErrorString(int status) {
  return status == InvalidImage ? "device kernel image is invalid" : "invalid argument";
}

int hipGetDeviceCount(int *count) {
  *count = 2;
  return Success;
}

int hipGetDevicePropertiesR0600(char *properties, int device) {
  if (device >= 2)
    return InvalidDevice;
  constexpr size_t kSize = 1472, kMultiProcessorCount = 388, kGcnArchName = 1160;
  std::memset(properties, 0x55, kSize);
  std::strcpy(properties, device ? "Stand-in MI300X" : "Stand-in MI210");
  std::strcpy(properties + kGcnArchName, device ? "gfx942:sramecc+:xnack-" : "gfx90a");
  int multiprocessors = device ? 304 : 104;
  std::memcpy(properties + kMultiProcessorCount, &multiprocessors, sizeof(int));
  return Success;
}

int hipGetDevice(int *device) {
  *device = currentDevice;
  return Success;
}

int hipSetDevice(int device) {
  calls.add("device", currentDevice = device);
  return Success;
}

int hipThreadExchangeStreamCaptureMode(int *mode) {
  std::swap(*mode, captureMode);
  return Success;
}

int hipMalloc(void **address, size_t bytes) {
  *address = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  return Success;
}

int hipFree(void *address) {
  std::free(address);
  return Success;
}

int hipMemcpyHtoD(void *to, void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return Success;
}

int hipMemcpyDtoH(void *to, void *from, size_t bytes) { return hipMemcpyHtoD(to, from, bytes); }

int hipMemsetD8Async(void *address, unsigned char value, size_t bytes, void *stream) {
  std::memset(address, value, bytes);
  return Success;
}

int hipStreamSynchronize(void *stream) { return Success; }

int hipEventCreateWithFlags(void **event, unsigned flags) {
  *event = &calls;
  return Success;
}

int hipEventRecord(void *event, void *stream) {
  calls.add("event");
  return Success;
}

int hipEventElapsedTime(float *milliseconds, void *start, void *stop) {
  *milliseconds = 0.25;
  return Success;
}

int hipEventDestroy(void *event) { return Success; }

int hipModuleLoadData(void **module, const void *image) {
  if (captureMode != 2 || std::strncmp(static_cast<const char *>(image), "\177ELF", 4) != 0)
    return InvalidImage;
  *module = new int(currentDevice);
  return Success;
}

int hipModuleGetFunction(void **function, void *module, const char *name) {
  *function = new Function{name, *static_cast<int *>(module)};
  return Success;
}

int hipModuleLaunchKernel(void *handle, unsigned gridX, unsigned gridY, unsigned gridZ,
                          unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                          void *stream, void **parameters, void **extra) {
  const auto *function = static_cast<const Function *>(handle);
  if (function->device != currentDevice || extra)
    return InvalidValue;
  calls.add("launch", function->name, "grid", gridX, gridY, gridZ, "block", blockX, blockY, blockZ,
            "shared", sharedBytes, "stream", reinterpret_cast<uintptr_t>(stream), "first",
            *static_cast<const uint32_t *>(parameters[0]));
  return Success;
}

} // extern "C"
