// NVIDIA GPUs, through the driver API of CUDA 12 or later. The declarations follow cuda.h, which
// the build does not need.

#include "Driver.h"

#include <bit>
#include <charconv>
#include <climits>
#include <mutex>
#include <unordered_map>

using namespace mlir::tile;
using namespace mlir::tile::runtime;

namespace {

/// `CUlaunchAttribute`.
struct LaunchAttribute {
  enum Id : int { ClusterDimension = 4, ProgrammaticStreamSerialization = 6 } id;
  alignas(8) std::array<unsigned, 16> value;
};

/// `CUlaunchConfig`.
struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

enum DeviceAttribute : int { MultiprocessorCount = 16, CapabilityMajor = 75, CapabilityMinor = 76 };
enum FunctionAttribute : int { MaxDynamicSharedBytes = 8 };
enum JitOption : int { ErrorLogBuffer = 5, ErrorLogBufferBytes = 6 };

struct Cuda final : DriverLibrary {
  Cuda() : DriverLibrary({"libcuda.so.1"}) { init(0); }

  static const Cuda &get() {
    static const Cuda &cuda = *new Cuda;
    return cuda;
  }

  const char *explain(int status) const override {
    const char *text = nullptr;
    return getErrorString.unchecked(status, &text) == 0 ? text : "unknown error";
  }

  template <typename... Parameters>
  using Function = DriverFunction<Parameters...>;
  Function<unsigned> init{this, "cuInit"};
  Function<int, const char **> getErrorString{this, "cuGetErrorString"};
  Function<int *> deviceGetCount{this, "cuDeviceGetCount"};
  Function<int *, int> deviceGet{this, "cuDeviceGet"};
  Function<char *, int, int> deviceGetName{this, "cuDeviceGetName"};
  Function<int *, DeviceAttribute, int> deviceGetAttribute{this, "cuDeviceGetAttribute"};
  Function<Handle *, int> primaryContextRetain{this, "cuDevicePrimaryCtxRetain"};
  Function<Handle *> contextGetCurrent{this, "cuCtxGetCurrent"};
  Function<Handle> contextPush{this, "cuCtxPushCurrent_v2"};
  Function<Handle *> contextPop{this, "cuCtxPopCurrent_v2"};
  Function<int *> exchangeCaptureMode{this, "cuThreadExchangeStreamCaptureMode"};
  Function<DeviceAddress *, size_t> memAlloc{this, "cuMemAlloc_v2"};
  Function<DeviceAddress> memFree{this, "cuMemFree_v2"};
  Function<DeviceAddress, const void *, size_t> copyToDevice{this, "cuMemcpyHtoD_v2"};
  Function<void *, DeviceAddress, size_t> copyToHost{this, "cuMemcpyDtoH_v2"};
  Function<DeviceAddress, unsigned char, size_t, Stream> memsetAsync{this, "cuMemsetD8Async"};
  Function<Stream *, unsigned> streamCreate{this, "cuStreamCreate"};
  Function<Stream> streamDestroy{this, "cuStreamDestroy_v2"};
  Function<Stream, unsigned long long *> streamGetId{this, "cuStreamGetId"};
  Function<Stream, int *> streamIsCapturing{this, "cuStreamIsCapturing"};
  Function<Stream> streamSynchronize{this, "cuStreamSynchronize"};
  Function<Handle *, unsigned> eventCreate{this, "cuEventCreate"};
  Function<Handle, Stream> eventRecord{this, "cuEventRecord"};
  Function<float *, Handle, Handle> eventElapsedTime{this, "cuEventElapsedTime"};
  Function<Handle> eventDestroy{this, "cuEventDestroy_v2"};
  Function<Handle *, const void *, unsigned, JitOption *, void **> moduleLoad{this,
                                                                              "cuModuleLoadDataEx"};
  Function<Handle *, Handle, const char *> moduleGetFunction{this, "cuModuleGetFunction"};
  Function<Handle, FunctionAttribute, int> functionSetAttribute{this, "cuFuncSetAttribute"};
  Function<const LaunchConfig *, Handle, void **, void **> launchKernel{this, "cuLaunchKernelEx"};
  Function<void *, int, uint32_t, void *, const uint64_t *, const uint64_t *, const uint32_t *,
           const uint32_t *, int, int, int, int>
      tensorMapEncodeTiled{this, "cuTensorMapEncodeTiled"};
};

class CudaGpu final : public Gpu {
public:
  explicit CudaGpu(int ordinal) {
    cuda.deviceGet(&device, ordinal);
    cuda.deviceGetName(deviceName.data(), deviceName.size() - 1, device);
    cuda.deviceGetAttribute(&multiprocessorCount, MultiprocessorCount, device);
    int major = 0, minor = 0;
    cuda.deviceGetAttribute(&major, CapabilityMajor, device);
    cuda.deviceGetAttribute(&minor, CapabilityMinor, device);
    capability = 10 * major + minor;
    // The primary context is the one that the CUDA runtime, and so every framework, uses.
    cuda.primaryContextRetain(&context, device);
  }

  /// Makes this GPU the thread's current one until the result goes out of scope.
  [[nodiscard]] auto makeCurrent() const {
    Handle current = nullptr;
    cuda.contextGetCurrent(&current);
    if (current != context)
      cuda.contextPush(context);
    return Finally([this, current]() mutable {
      if (current != context)
        cuda.contextPop.unchecked(&current);
    });
  }

  std::string name() const override { return deviceName.data(); }
  int multiprocessors() const override { return multiprocessorCount; }

  std::string bestTarget() const override {
    if (capability < 80)
      fail(name(), " has compute capability ", capability / 10.0, ", but 8.0 or later is needed");
    if (capability == 90)
      return "sm_90a";
    // sm_89 assumes the least shared memory, so its PTX suits every later GPU.
    return capability >= 89 ? "sm_89" : capability >= 86 ? "sm_86" : "sm_80";
  }

  bool canLoad(std::string_view target, CodeFormat format) const override {
    if (!target.starts_with("sm_") || (format != CodeFormat::Ptx && format != CodeFormat::Cubin))
      return false;
    int needed = 0;
    std::from_chars(target.data() + 3, target.data() + target.size(), needed);
    if (target.ends_with('a'))
      return capability == needed;
    return capability >= needed && (format == CodeFormat::Ptx || capability / 10 == needed / 10);
  }

  DeviceAddress allocate(size_t bytes) override {
    auto current = makeCurrent();
    DeviceAddress address = 0;
    if (bytes)
      cuda.memAlloc(&address, bytes);
    return address;
  }

  void free(DeviceAddress address) override {
    auto current = makeCurrent();
    if (address)
      cuda.memFree(address);
  }

  void copyIn(DeviceAddress to, std::span<const std::byte> from) override {
    auto current = makeCurrent();
    cuda.copyToDevice(to, from.data(), from.size());
    // A copy from pageable memory returns once it is staged.
    cuda.streamSynchronize(nullptr);
  }

  void copyOut(std::span<std::byte> to, DeviceAddress from) override {
    auto current = makeCurrent();
    cuda.copyToHost(to.data(), from, to.size());
  }

  void fill(DeviceAddress address, std::byte value, size_t bytes, Stream stream) override {
    auto current = makeCurrent();
    cuda.memsetAsync(address, static_cast<unsigned char>(value), bytes, stream);
  }

  void synchronize(Stream stream) override {
    auto current = makeCurrent();
    cuda.streamSynchronize(stream);
  }

  double time(const std::function<void()> &enqueue, Stream stream) override {
    auto current = makeCurrent();
    return timeWithEvents(cuda, enqueue, stream);
  }

  DeviceAddress counter(Stream stream) override {
    auto current = makeCurrent();
    // The default stream is never captured or destroyed, which saves most calls two questions.
    int captureStatus = 0;
    unsigned long long id = ULLONG_MAX;
    if (stream)
      cuda.streamIsCapturing(stream, &captureStatus);
    if (stream && !captureStatus)
      cuda.streamGetId(stream, &id);
    std::lock_guard lock(countersMutex);
    // A stream's kernels run one after another. A graph may be replayed on any stream.
    if (captureStatus)
      return newCounter();
    if (auto known = streamCounters.find(id); known != streamCounters.end())
      return known->second;
    DeviceAddress fresh = newCounter();
    return fresh ? streamCounters[id] = fresh : 0;
  }

  std::unique_ptr<LoadedCode> load(const Variant &variant) override;

  void encode(const TensorMapValues &map, EncodedTensorMap &encoded) override {
    // Weights stay where they are, and allocators reuse addresses, so most maps recur.
    size_t hash = (map.address + map.sizes[1] + map.box[1]) * 0x9e3779b97f4a7c15u >> 32;
    std::lock_guard lock(recentMapsMutex);
    auto &[knownMap, knownEncoding] = recentMaps[hash % recentMaps.size()];
    if (knownMap != map) {
      knownEncoding = encodeAnew(map);
      knownMap = map;
    }
    encoded = knownEncoding;
  }

  const Cuda &cuda = Cuda::get();

private:
  /// Counters are never given back, since nothing tells when a stream or a graph has ended.
  DeviceAddress newCounter() {
    constexpr size_t kPoolBytes = 1 << 20;
    constexpr unsigned kNonBlocking = 1;
    if (!counterPool) {
      auto relaxed = relaxCapture(cuda.exchangeCaptureMode);
      Stream own = nullptr;
      cuda.streamCreate(&own, kNonBlocking);
      Finally destroy([&] { cuda.streamDestroy.unchecked(own); });
      DeviceAddress pool = allocate(kPoolBytes);
      fill(pool, std::byte{0}, kPoolBytes, own);
      synchronize(own);
      counterPool = pool;
    }
    return countersUsed < kPoolBytes / sizeof(int32_t)
               ? counterPool + sizeof(int32_t) * countersUsed++
               : 0;
  }

  EncodedTensorMap encodeAnew(const TensorMapValues &map) const {
    // The copy engine only moves bits, so the unsigned type of the element's size serves.
    constexpr int kUint8 = 0, kUint16 = 1, kUint32 = 2, kUint64 = 4;
    constexpr std::array kTypeOfLog2Bytes = {kUint8, kUint16, kUint32, kUint64};
    constexpr int kNoInterleave = 0, kPromote256Bytes = 3, kFillWithZeros = 0;
    constexpr std::array<uint32_t, TensorMapValues::kMaxRank> kSteps = {1, 1, 1, 1, 1};
    int type = kTypeOfLog2Bytes[std::countr_zero<unsigned>(map.elementBytes)];
    // The codes of 0, 32, 64 and 128 bytes are 0, 1, 2 and 3.
    int swizzle = std::bit_width<unsigned>(map.swizzleBytes / 32);
    auto current = makeCurrent();
    EncodedTensorMap encoded;
    cuda.tensorMapEncodeTiled(&encoded, type, map.rank, reinterpret_cast<void *>(map.address),
                              map.sizes.data(), map.strides.data(), map.box.data(), kSteps.data(),
                              kNoInterleave, swizzle, kPromote256Bytes, kFillWithZeros);
    return encoded;
  }

  int device = 0;
  Handle context = nullptr;
  std::array<char, 256> deviceName{};
  int multiprocessorCount = 0;
  /// Such as 86 for 8.6.
  int capability = 0;
  std::array<std::pair<TensorMapValues, EncodedTensorMap>, 1024> recentMaps;
  std::mutex recentMapsMutex;
  DeviceAddress counterPool = 0;
  size_t countersUsed = 0;
  std::unordered_map<unsigned long long, DeviceAddress> streamCounters;
  std::mutex countersMutex;
};

class CudaCode final : public LoadedCode {
public:
  CudaCode(const CudaGpu &gpu, std::span<const Handle> modules, std::vector<Launch> launches)
      : gpu(gpu), launches(std::move(launches)) {
    for (const Launch &launch : this->launches) {
      gpu.cuda.moduleGetFunction(&functions.emplace_back(), modules[launch.module],
                                 launch.kernel.c_str());
      gpu.cuda.functionSetAttribute(functions.back(), MaxDynamicSharedBytes, launch.sharedBytes);
    }
  }

  void launch(size_t index, uint32_t blocks, std::span<void *> parameters, Stream stream) override {
    const Launch &launch = launches[index];
    std::array<LaunchAttribute, 2> attributes;
    unsigned count = 0;
    if (launch.cluster > 1)
      attributes[count++] = {LaunchAttribute::ClusterDimension, {unsigned(launch.cluster), 1, 1}};
    if (launch.startsEarly)
      attributes[count++] = {LaunchAttribute::ProgrammaticStreamSerialization, {1}};
    LaunchConfig config{.grid = {blocks, 1, 1},
                        .block = {unsigned(launch.threads), 1, 1},
                        .sharedBytes = unsigned(launch.sharedBytes),
                        .stream = stream,
                        .attributes = attributes.data(),
                        .attributeCount = count};
    auto current = gpu.makeCurrent();
    gpu.cuda.launchKernel(&config, functions[index], parameters.data(), /*extra=*/nullptr);
  }

private:
  const CudaGpu &gpu;
  std::vector<Launch> launches;
  std::vector<Handle> functions;
};

} // namespace

std::unique_ptr<LoadedCode> CudaGpu::load(const Variant &variant) {
  if (variant.format != CodeFormat::Ptx && variant.format != CodeFormat::Cubin)
    fail(name(), " loads ptx or cubin, not ", formatName(variant.format));
  auto current = makeCurrent();
  auto relaxed = relaxCapture(cuda.exchangeCaptureMode);
  std::array<char, 8192> log{};
  std::array options = {ErrorLogBuffer, ErrorLogBufferBytes};
  std::array<void *, 2> values = {log.data(), reinterpret_cast<void *>(log.size() - 1)};
  std::vector<Handle> modules;
  for (const std::string &code : variant.modules)
    if (int status = cuda.moduleLoad.unchecked(&modules.emplace_back(), code.c_str(),
                                               options.size(), options.data(), values.data()))
      fail(name(), " cannot load the ", formatName(variant.format), ": ", cuda.explain(status),
           log[0] ? "\n" : "", log.data());
  return std::make_unique<CudaCode>(*this, modules, variant.launches);
}

int runtime::countCudaGpus() {
  int count = 0;
  Cuda::get().deviceGetCount(&count);
  return count;
}

std::unique_ptr<Gpu> runtime::openCudaGpu(int ordinal) {
  return std::make_unique<CudaGpu>(ordinal);
}
