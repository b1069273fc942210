#include "Errors.h"
#include "tile/Runtime/Executable.h"
#include "tile/Runtime/Files.h"
#include "tile/Runtime/Gpu.h"
#include "tile/Runtime/Serialization.h"

#include <map>
#include <numeric>

using namespace mlir::tile::capi;
using namespace mlir::tile::runtime;

static_assert(TileVendorNvidia == static_cast<int>(Vendor::Nvidia) &&
              TileVendorAmd == static_cast<int>(Vendor::Amd));

struct TileProgram {
  std::map<std::string, Executable> entries;
};

struct TileCall {
  /// The sizes and strides that `arguments` refer to.
  std::deque<std::vector<int64_t>> numbers;
  std::vector<TensorView> arguments;
  std::vector<std::string> resultElements;
  std::optional<Call> call;
};

static Device &unwrap(TileDevice *device) {
  return *reinterpret_cast<Device *>(required(device, "a device"));
}

static DeviceAddress toAddress(const void *pointer) {
  return reinterpret_cast<DeviceAddress>(pointer);
}

const char *tileErrorMessage(const TileError *error) { return error ? error->message.c_str() : ""; }

void tileErrorDestroy(TileError *error) { delete error; }

TileError *tileDeviceGet(TileVendor vendor, int ordinal, TileDevice **device) {
  return catching([&] {
    Device &gpu = getGpu(static_cast<Vendor>(vendor), ordinal);
    *required(device, "a place for the device") = reinterpret_cast<TileDevice *>(&gpu);
  });
}

TileError *tileDeviceAllocate(TileDevice *device, size_t bytes, void **address) {
  return catching([&] {
    required(address, "a place for the address");
    *address = reinterpret_cast<void *>(unwrap(device).allocate(bytes));
  });
}

TileError *tileDeviceFree(TileDevice *device, void *address) {
  return catching([&] { unwrap(device).free(toAddress(address)); });
}

TileError *tileDeviceCopyIn(TileDevice *device, void *to, const void *from, size_t bytes) {
  return catching(
      [&] { unwrap(device).copyIn(toAddress(to), {static_cast<const std::byte *>(from), bytes}); });
}

TileError *tileDeviceCopyOut(TileDevice *device, void *to, const void *from, size_t bytes) {
  return catching(
      [&] { unwrap(device).copyOut({static_cast<std::byte *>(to), bytes}, toAddress(from)); });
}

TileError *tileDeviceSynchronize(TileDevice *device, void *stream) {
  return catching([&] { unwrap(device).synchronize(stream); });
}

static void load(Device &device, std::string_view bytes, TileProgram **result) {
  required(result, "a place for the program");
  Artifact artifact = deserializeArtifact(bytes);
  const auto *gpu = dynamic_cast<Gpu *>(&device);
  if (gpu && !gpu->canRun(artifact.target))
    throw Error(gpu->name() + " cannot run " + artifact.target + "; compile for " +
                gpu->bestTarget());
  auto program = std::make_unique<TileProgram>();
  for (Entry &entry : artifact.entries) {
    std::erase_if(entry.variants, [&](const Variant &variant) {
      return gpu && !gpu->canLoad(artifact.target, variant.format);
    });
    std::string name = entry.name;
    program->entries.try_emplace(name, device, std::move(entry));
  }
  *result = program.release();
}

TileError *tileProgramLoad(TileDevice *device, const void *bytes, size_t size,
                           TileProgram **program) {
  return catching([&] {
    load(unwrap(device), {static_cast<const char *>(required(bytes, "an artifact")), size},
         program);
  });
}

TileError *tileProgramLoadFile(TileDevice *device, const char *path, TileProgram **program) {
  return catching([&] { load(unwrap(device), readFile(required(path, "a path")), program); });
}

void tileProgramDestroy(TileProgram *program) { delete program; }

static Executable &findEntry(TileProgram &program, const std::string &name) {
  if (auto found = program.entries.find(name); found != program.entries.end())
    return found->second;
  std::string names;
  for (const auto &[known, executable] : program.entries)
    names += (names.empty() ? "'" : ", '") + known + "'";
  throw Error("expected one of the entries " + names + ", found '" + name + "'");
}

static void addArgument(TileCall &call, const Entry &entry, const TileTensor &tensor) {
  std::optional<ElementType> element =
      parseElementType(required(tensor.element, "an element type"));
  if (!element)
    throw Error(describeArgument(entry, {}, call.arguments.size()) +
                ": expected an element type such as bf16, found '" + tensor.element + "'");
  auto keep = [&](const int64_t *numbers) -> std::span<const int64_t> {
    return call.numbers.emplace_back(numbers, numbers ? numbers + tensor.rank : nullptr);
  };
  if (tensor.rank > 0)
    required(tensor.sizes, "sizes");
  call.arguments.push_back(
      {toAddress(tensor.data), *element, keep(tensor.sizes), keep(tensor.strides)});
}

TileError *tileCallCreate(TileProgram *program, const char *entry, const TileTensor *arguments,
                          size_t count, TileCall **result) {
  return catching([&] {
    required(result, "a place for the call");
    Executable &executable =
        findEntry(*required(program, "a program"), required(entry, "an entry's name"));
    auto call = std::make_unique_for_overwrite<TileCall>();
    for (size_t index = 0; index < count; ++index)
      addArgument(*call, executable.signature(), required(arguments, "arguments")[index]);
    for (const TensorType &type : executable.signature().results)
      call->resultElements.emplace_back(elementName(type.element));
    call->call.emplace(executable, call->arguments);
    *result = call.release();
  });
}

void tileCallDestroy(TileCall *call) { delete call; }

size_t tileCallResultCount(const TileCall *call) { return call ? call->resultElements.size() : 0; }

TileError *tileCallResult(const TileCall *call, size_t index, TileTensor *result, size_t *bytes) {
  return catching([&] {
    size_t count = tileCallResultCount(required(call, "a call"));
    if (index >= count)
      throw Error("expected a result's number below " + std::to_string(count) + ", found " +
                  std::to_string(index));
    std::span<const int64_t> sizes = call->call->resultShape(index);
    const std::string &element = call->resultElements[index];
    if (result)
      *result = {nullptr, element.c_str(), sizes.size(), sizes.data(), nullptr};
    if (bytes)
      *bytes = std::accumulate(sizes.begin(), sizes.end(),
                               static_cast<size_t>(elementBytes(*parseElementType(element))),
                               std::multiplies<>());
  });
}

size_t tileCallWorkspaceBytes(const TileCall *call) {
  return call ? call->call->workspaceBytes() : 0;
}

TileError *tileCallLaunch(TileCall *call, void *const *results, size_t count, void *workspace,
                          void *stream) {
  return catching([&] {
    std::vector<DeviceAddress> addresses(count);
    for (size_t index = 0; index < count; ++index)
      addresses[index] = toAddress(required(results, "results")[index]);
    required(call, "a call")->call->launch(addresses, toAddress(workspace), stream);
  });
}
