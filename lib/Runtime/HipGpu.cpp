// AMD GPUs, through the module API of ROCm 6 or later. The declarations follow hip_runtime_api.h,
// which the build does not need.

#include "Driver.h"

using namespace mlir::tile;
using namespace mlir::tile::runtime;

namespace {

/// `hipDeviceProp_tR0600`. Its layout is frozen; a new one gets a new name.
struct alignas(8) DeviceProperties {
  char name[256];
  std::byte beforeCount[132];
  int multiprocessorCount;
  std::byte beforeArchitecture[768];
  /// Such as "gfx942:sramecc+:xnack-".
  char architecture[256];
  std::byte rest[56];
};
static_assert(sizeof(DeviceProperties) == 1472);

struct Hip final : DriverLibrary {
  Hip() : DriverLibrary({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"}) { init(0); }

  static const Hip &get() {
    static const Hip &hip = *new Hip;
    return hip;
  }

  const char *explain(int status) const override {
    return reinterpret_cast<const char *(*)(int)>(find("hipGetErrorString"))(status);
  }

  template <typename... Parameters>
  using Function = DriverFunction<Parameters...>;
  Function<unsigned> init{this, "hipInit"};
  Function<int *> getDeviceCount{this, "hipGetDeviceCount"};
  Function<DeviceProperties *, int> getDeviceProperties{this, "hipGetDevicePropertiesR0600"};
  Function<int *> getDevice{this, "hipGetDevice"};
  Function<int> setDevice{this, "hipSetDevice"};
  Function<int *> exchangeCaptureMode{this, "hipThreadExchangeStreamCaptureMode"};
  Function<void **, size_t> memAlloc{this, "hipMalloc"};
  Function<void *> memFree{this, "hipFree"};
  Function<void *, const void *, size_t> copyToDevice{this, "hipMemcpyHtoD"};
  Function<void *, void *, size_t> copyToHost{this, "hipMemcpyDtoH"};
  Function<void *, unsigned char, size_t, Stream> memsetAsync{this, "hipMemsetD8Async"};
  Function<Stream> streamSynchronize{this, "hipStreamSynchronize"};
  Function<Handle *, unsigned> eventCreate{this, "hipEventCreateWithFlags"};
  Function<Handle, Stream> eventRecord{this, "hipEventRecord"};
  Function<float *, Handle, Handle> eventElapsedTime{this, "hipEventElapsedTime"};
  Function<Handle> eventDestroy{this, "hipEventDestroy"};
  Function<Handle *, const void *> moduleLoad{this, "hipModuleLoadData"};
  Function<Handle *, Handle, const char *> moduleGetFunction{this, "hipModuleGetFunction"};
  Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
           void **, void **>
      launchKernel{this, "hipModuleLaunchKernel"};
};

class HipGpu final : public Gpu {
public:
  explicit HipGpu(int ordinal) : ordinal(ordinal) { hip.getDeviceProperties(&properties, ordinal); }

  /// Makes this GPU the thread's current one until the result goes out of scope.
  [[nodiscard]] auto makeCurrent() const {
    int current = 0;
    hip.getDevice(&current);
    if (current != ordinal)
      hip.setDevice(ordinal);
    return Finally([this, current] {
      if (current != ordinal)
        hip.setDevice.unchecked(current);
    });
  }

  std::string name() const override { return properties.name; }
  int multiprocessors() const override { return properties.multiprocessorCount; }

  std::string bestTarget() const override {
    std::string architecture = properties.architecture;
    return architecture.substr(0, architecture.find(':'));
  }

  bool canLoad(std::string_view target, CodeFormat format) const override {
    return format == CodeFormat::Hsaco && target == bestTarget();
  }

  DeviceAddress allocate(size_t bytes) override {
    auto current = makeCurrent();
    void *address = nullptr;
    hip.memAlloc(&address, bytes);
    return reinterpret_cast<DeviceAddress>(address);
  }

  void free(DeviceAddress address) override {
    auto current = makeCurrent();
    hip.memFree(pointer(address));
  }

  void copyIn(DeviceAddress to, std::span<const std::byte> from) override {
    auto current = makeCurrent();
    hip.copyToDevice(pointer(to), from.data(), from.size());
    hip.streamSynchronize(nullptr);
  }

  void copyOut(std::span<std::byte> to, DeviceAddress from) override {
    auto current = makeCurrent();
    hip.copyToHost(to.data(), pointer(from), to.size());
  }

  void fill(DeviceAddress address, std::byte value, size_t bytes, Stream stream) override {
    auto current = makeCurrent();
    hip.memsetAsync(pointer(address), static_cast<unsigned char>(value), bytes, stream);
  }

  void synchronize(Stream stream) override {
    auto current = makeCurrent();
    hip.streamSynchronize(stream);
  }

  double time(const std::function<void()> &enqueue, Stream stream) override {
    auto current = makeCurrent();
    return timeWithEvents(hip, enqueue, stream);
  }

  std::unique_ptr<LoadedCode> load(const Variant &variant) override;

  void encode(const TensorMapValues &, EncodedTensorMap &) override {
    fail(name(), " has no tensor maps");
  }

  const Hip &hip = Hip::get();

private:
  static void *pointer(DeviceAddress address) { return reinterpret_cast<void *>(address); }

  int ordinal;
  DeviceProperties properties{};
};

class HipCode final : public LoadedCode {
public:
  HipCode(const HipGpu &gpu, const Variant &variant) : gpu(gpu), launches(variant.launches) {
    // HIP may go on reading an image for as long as its module is loaded, which is for good.
    auto *images = new std::vector<std::string>(variant.modules);
    std::vector<Handle> modules;
    for (std::string &image : *images)
      gpu.hip.moduleLoad(&modules.emplace_back(), image.data());
    for (const Launch &launch : launches)
      gpu.hip.moduleGetFunction(&functions.emplace_back(), modules[launch.module],
                                launch.kernel.c_str());
  }

  void launch(size_t index, uint32_t blocks, std::span<void *> parameters, Stream stream) override {
    const Launch &launch = launches[index];
    if (uint64_t threads = uint64_t(blocks) * launch.threads; threads >> 32)
      fail("a HIP launch holds fewer than 2^32 threads, but this call needs ", threads);
    auto current = gpu.makeCurrent();
    gpu.hip.launchKernel(functions[index], blocks, 1, 1, launch.threads, 1, 1, launch.sharedBytes,
                         stream, parameters.data(), /*extra=*/nullptr);
  }

private:
  const HipGpu &gpu;
  std::vector<Launch> launches;
  std::vector<Handle> functions;
};

} // namespace

std::unique_ptr<LoadedCode> HipGpu::load(const Variant &variant) {
  if (variant.format != CodeFormat::Hsaco)
    fail(name(), " loads hsaco, not ", formatName(variant.format));
  auto current = makeCurrent();
  auto relaxed = relaxCapture(hip.exchangeCaptureMode);
  return std::make_unique<HipCode>(*this, variant);
}

int runtime::countHipGpus() {
  int count = 0;
  Hip::get().getDeviceCount(&count);
  return count;
}

std::unique_ptr<Gpu> runtime::openHipGpu(int ordinal) { return std::make_unique<HipGpu>(ordinal); }
