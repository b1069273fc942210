// A CUDA driver with an H100 and an A10, whose memory is the host's. It refuses what the real one
// refuses: work without a current context, and loading while a graph may be being captured.

#include "Log.h"

#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

// The header fixes these names.
// NOLINTBEGIN(readability-identifier-naming)

struct CUctx_st {
  const char *name;
  int major, minor, multiprocessors;
};

struct CUfunc_st {
  std::string name;
  CUcontext context;
  unsigned maxSharedBytes = 48 << 10;
};

static CUctx_st contexts[] = {{"Stand-in H100", 9, 0, 132}, {"Stand-in A10", 8, 6, 72}};
static thread_local std::vector<CUcontext> stack;
static thread_local CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
static Log calls;

const char *takeCudaLog() { return calls.take(); }

template <typename Action>
static CUresult inContext(Action action) {
  if (stack.empty())
    return CUDA_ERROR_INVALID_CONTEXT;
  action();
  return CUDA_SUCCESS;
}

static void *pointer(CUdeviceptr address) { return reinterpret_cast<void *>(address); }

template <typename Number>
static std::string list(const Number *numbers, unsigned count) {
  std::string text = "[";
  for (unsigned index = 0; index < count; ++index)
    text += (index ? "," : "") + std::to_string(numbers[index]);
  return text + "]";
}

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult error, const char **text) {
  static thread_local std::string storage;
  *text = (storage = "error " + std::to_string(error)).c_str();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  *count = std::size(contexts);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return ordinal < std::ssize(contexts) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  std::strncpy(name, contexts[device].name, length);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  calls.add("attribute", attribute);
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
    *value = contexts[device].multiprocessors;
  else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
    *value = contexts[device].major;
  else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
    *value = contexts[device].minor;
  else
    return CUDA_ERROR_INVALID_VALUE;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = &contexts[device];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  *context = stack.empty() ? nullptr : stack.back();
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  stack.push_back(context);
  // A second level means that an earlier call did not restore the thread.
  return stack.size() == 1 ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return inContext([&] {
    *context = stack.back();
    stack.pop_back();
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  std::swap(*mode, captureMode);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  if (bytes == 0)
    return CUDA_ERROR_INVALID_VALUE;
  return inContext([&] {
    *address = reinterpret_cast<CUdeviceptr>(std::aligned_alloc(256, (bytes + 255) / 256 * 256));
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return inContext([&] { std::free(pointer(address)); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  return inContext([&] { std::memcpy(pointer(to), from, bytes); });
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  return inContext([&] { std::memcpy(to, pointer(from), bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream) {
  return inContext([&] { std::memset(pointer(address), value, bytes); });
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  // A blocking stream would disturb a capture.
  if (flags != CU_STREAM_NON_BLOCKING)
    return CUDA_ERROR_INVALID_VALUE;
  return inContext([&] { *stream = reinterpret_cast<CUstream>(stack.back()); });
}

CUresult cuStreamDestroy(CUstream) {
  return inContext([] {});
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
  return inContext([&] { *id = reinterpret_cast<uintptr_t>(stream); });
}

/// The thread's own default stream stands for one that is being captured.
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return inContext([&] {
    *status = stream == CU_STREAM_PER_THREAD ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                             : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuStreamSynchronize(CUstream) {
  return inContext([] {});
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  return inContext([&] { *event = reinterpret_cast<CUevent>(stack.back()); });
}

CUresult cuEventRecord(CUevent, CUstream) {
  return inContext([] { calls.add("event"); });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent, CUevent) {
  return inContext([&] { *milliseconds = 0.25; });
}

CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  if (captureMode != CU_STREAM_CAPTURE_MODE_RELAXED)
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  auto option = [&](CUjit_option name) {
    return values[std::find(options, options + count, name) - options];
  };
  std::string_view code = static_cast<const char *>(image);
  if (code == "bad") {
    std::strncpy(static_cast<char *>(option(CU_JIT_ERROR_LOG_BUFFER)), "line 1: syntax error",
                 reinterpret_cast<size_t>(option(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)));
    return CUDA_ERROR_INVALID_PTX;
  }
  return inContext([&] {
    calls.add("load", code.starts_with("\177ELF") ? "cubin" : "ptx");
    *module = reinterpret_cast<CUmodule>(stack.back());
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  *function = new CUfunc_st{name, reinterpret_cast<CUcontext>(module)};
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > 232448)
    return CUDA_ERROR_INVALID_VALUE;
  function->maxSharedBytes = value;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
  if (stack.empty() || stack.back() != function->context)
    return CUDA_ERROR_INVALID_HANDLE;
  if (extra || !config->gridDimX || config->sharedMemBytes > function->maxSharedBytes ||
      captureMode != CU_STREAM_CAPTURE_MODE_GLOBAL)
    return CUDA_ERROR_INVALID_VALUE;
  std::string attributes;
  for (const CUlaunchAttribute &attribute : std::span(config->attrs, config->numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      attributes += "cluster=" + list(&attribute.value.clusterDim.x, 3) + " ";
    else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
             attribute.value.programmaticStreamSerializationAllowed == 1)
      attributes += "early ";
    else
      return CUDA_ERROR_INVALID_VALUE;
  }
  calls.add("launch", function->name, "gpu", function->context - contexts, "grid",
            list(&config->gridDimX, 3), "block", list(&config->blockDimX, 3), "shared",
            config->sharedMemBytes, "stream", reinterpret_cast<uintptr_t>(config->hStream),
            attributes + "first", *static_cast<const uint32_t *>(parameters[0]));
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  unsigned bytes = type == CU_TENSOR_MAP_DATA_TYPE_UINT8    ? 1
                   : type == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? 2
                   : type == CU_TENSOR_MAP_DATA_TYPE_UINT32 ? 4
                   : type == CU_TENSOR_MAP_DATA_TYPE_UINT64 ? 8
                                                            : 0;
  unsigned span = swizzle == CU_TENSOR_MAP_SWIZZLE_32B    ? 32
                  : swizzle == CU_TENSOR_MAP_SWIZZLE_64B  ? 64
                  : swizzle == CU_TENSOR_MAP_SWIZZLE_128B ? 128
                                                          : 0;
  bool valid = bytes && reinterpret_cast<uintptr_t>(map) % 64 == 0 &&
               reinterpret_cast<uintptr_t>(address) % 16 == 0 && box[0] * bytes % 16 == 0 &&
               (!span || box[0] * bytes <= span) && interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
               promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_256B &&
               fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  for (unsigned dim = 0; dim < rank; ++dim)
    valid &= sizes[dim] && box[dim] && box[dim] <= 256 && steps[dim] == 1 &&
             (dim == 0 || (strides[dim - 1] % 16 == 0 && strides[dim - 1] >> 40 == 0));
  if (!valid)
    return CUDA_ERROR_INVALID_VALUE;
  return inContext([&] {
    calls.add("map bytes", bytes, "sizes", list(sizes, rank), "strides", list(strides, rank - 1),
              "box", list(box, rank), "swizzle", span);
  });
}

/// Drivers keep the first versions of calls that the header has since renamed.
#undef cuEventElapsedTime
#if CUDA_VERSION >= 13000
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}
#endif

// NOLINTEND(readability-identifier-naming)
