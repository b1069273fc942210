#include "Driver.h"

#include <dlfcn.h>
#include <map>
#include <mutex>

using namespace mlir::tile;
using namespace mlir::tile::runtime;

DriverLibrary::DriverLibrary(std::initializer_list<const char *> names) {
  // A second copy of the driver would not know the framework's streams and memory.
  for (int mode : {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW})
    for (const char *name : names)
      if ((handle = dlopen(name, mode)))
        return;
  fail("the GPU driver is not available: ", dlerror());
}

void *DriverLibrary::find(const char *symbol) const {
  void *address = dlsym(handle, symbol);
  if (!address)
    fail("the GPU driver is too old: it lacks ", symbol);
  return address;
}

bool Gpu::canRun(std::string_view target) const {
  return canLoad(target, CodeFormat::Ptx) || canLoad(target, CodeFormat::Hsaco);
}

std::optional<CodeFormat> Gpu::requiredFormat(std::string_view target) const {
  if (canLoad(target, CodeFormat::Ptx) && !canLoad(target, CodeFormat::Cubin))
    return CodeFormat::Ptx;
  return std::nullopt;
}

Gpu &runtime::getGpu(Vendor vendor, int ordinal) {
  static std::mutex mutex;
  // Never destroyed, so that other static objects may use a GPU to the end.
  static auto &gpus = *new std::map<std::pair<Vendor, int>, std::unique_ptr<Gpu>>;
  std::lock_guard lock(mutex);
  std::unique_ptr<Gpu> &gpu = gpus[{vendor, ordinal}];
  if (!gpu)
    gpu = vendor == Vendor::Nvidia ? openCudaGpu(ordinal) : openHipGpu(ordinal);
  return *gpu;
}

Gpu *runtime::findGpu(std::string_view target, std::string &whyNot) {
  Vendor vendor = target.starts_with("gfx") ? Vendor::Amd : Vendor::Nvidia;
  whyNot = "the driver finds no GPU";
  try {
    int count = vendor == Vendor::Nvidia ? countCudaGpus() : countHipGpus();
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      Gpu &gpu = getGpu(vendor, ordinal);
      if (gpu.canRun(target))
        return &gpu;
      whyNot = gpu.name() + " cannot run " + std::string(target);
    }
  } catch (const Error &error) {
    whyNot = error.what();
  }
  return nullptr;
}
