#include "Calls.h"

#include "tile/Runtime/Types.h"

#include <algorithm>
#include <numeric>

using namespace mlir::tile;
using namespace mlir::tile::python;
using namespace mlir::tile::runtime;
using nb::dlpack::dltensor;

namespace {

/// `DLPackExchangeAPI` of DLPack 1.x, as far as it is used.
struct ExchangeApi {
  uint32_t majorVersion, minorVersion;
  void *previous, *allocator, *managedFromObject, *managedToObject;
  int (*tensorFromObject)(PyObject *, dltensor *);
};

/// Each element type with its `DLDataTypeCode`.
constexpr std::pair<ElementType, uint8_t> kTypeCodes[] = {
    {ElementType::BF16, 4},       {ElementType::F16, 2},         {ElementType::F32, 2},
    {ElementType::F64, 2},        {ElementType::I32, 0},         {ElementType::I64, 0},
    {ElementType::I16, 0},        {ElementType::I8, 0},          {ElementType::Bool, 6},
    {ElementType::F8E4M3FN, 10},  {ElementType::F8E4M3FNUZ, 11}, {ElementType::F8E5M2, 12},
    {ElementType::F8E5M2FNUZ, 13}};

nb::dlpack::dtype toDlpack(std::pair<ElementType, uint8_t> type) {
  return {type.second, static_cast<uint8_t>(8 * elementBytes(type.first)), /*lanes=*/1};
}

DeviceAddress addressOf(const dltensor &tensor) {
  return reinterpret_cast<DeviceAddress>(tensor.data) + tensor.byte_offset;
}

/// A call's arguments, which are all on one GPU.
class Arguments {
public:
  template <typename Reader>
  Arguments(Module &module, size_t entry, const nb::args &objects, Reader read)
      : module(module), entry(entry) {
    if (objects.empty())
      throw Error(module.artifact.entries.at(entry).name +
                  ": expected an argument, which says what GPU to run on");
    views.reserve(objects.size());
    for (nb::handle object : objects)
      add(read(object));
    bool isNvidia = device.device_type == nb::device::cuda::value;
    gpu = &getGpu(isNvidia ? Vendor::Nvidia : Vendor::Amd, device.device_id);
    executable = &module.executable(entry, *gpu);
  }

  /// Other threads run meanwhile, since this may compile.
  Call prepare() const {
    nb::gil_scoped_release unlocked;
    return Call(*executable, views);
  }

  nb::dlpack::device device;
  Gpu *gpu = nullptr;
  Executable *executable = nullptr;

private:
  [[noreturn]] void reject(const std::string &message) const {
    throw Error(
        describeArgument(module.artifact.entries.at(entry), module.argumentNames, views.size()) +
        ": expected " + message);
  }

  void add(const dltensor &tensor) {
    auto [type, ordinal] = tensor.device;
    if (type != nb::device::cuda::value && type != nb::device::rocm::value)
      reject(std::string("a tensor on a GPU, found one on ") +
             (type == nb::device::cpu::value ? "the CPU" : "another kind of device"));
    if (views.empty())
      device = tensor.device;
    if (type != device.device_type || ordinal != device.device_id)
      reject("a tensor on GPU " + std::to_string(device.device_id) +
             ", as the first is, found one on GPU " + std::to_string(ordinal));
    const auto *element = std::find_if(std::begin(kTypeCodes), std::end(kTypeCodes),
                                       [&](auto known) { return toDlpack(known) == tensor.dtype; });
    if (element == std::end(kTypeCodes))
      reject("floats, signed integers or booleans, found DLPack's type code " +
             std::to_string(tensor.dtype.code) + " with " + std::to_string(tensor.dtype.bits) +
             " bits");
    size_t rank = tensor.ndim;
    views.push_back({addressOf(tensor),
                     element->first,
                     {tensor.shape, rank},
                     {tensor.strides, tensor.strides ? rank : 0}});
  }

  Module &module;
  size_t entry;
  std::array<std::byte, 1024> storage;
  std::pmr::monotonic_buffer_resource arena{storage.data(), storage.size()};
  std::pmr::vector<TensorView> views{&arena};
};

/// The one object, or else a tuple of them all.
nb::object pack(std::span<const nb::object> objects) {
  if (objects.size() == 1)
    return objects[0];
  nb::list list;
  for (const nb::object &object : objects)
    list.append(object);
  return nb::tuple(list);
}

/// Memory from the driver, which lasts as long as the capsule.
nb::capsule allocateOwned(Gpu &gpu, size_t bytes, DeviceAddress &address) {
  using Allocation = std::pair<Gpu *, DeviceAddress>;
  address = gpu.allocate(bytes);
  return nb::capsule(new Allocation(&gpu, address), [](void *pointer) noexcept {
    std::unique_ptr<Allocation> allocation(static_cast<Allocation *>(pointer));
    try {
      allocation->first->free(allocation->second);
    } catch (const Error &) {
      // The context has failed or ended, and the memory has gone with it.
    }
  });
}

} // namespace

TorchCaller::TorchCaller(nb::capsule exchange, nb::callable currentStream, nb::dict dtypesByName)
    : currentStream(std::move(currentStream)),
      newEmpty(nb::steal<nb::str>(PyUnicode_InternFromString("new_empty"))),
      dtypeKeyword(nb::make_tuple(nb::steal(PyUnicode_InternFromString("dtype")))) {
  const auto *api = static_cast<const ExchangeApi *>(exchange.data("dlpack_exchange_api"));
  if (api->majorVersion != 1 || !api->tensorFromObject)
    throw Error("expected PyTorch to offer version 1 of DLPack's exchange interface");
  describeTensor = api->tensorFromObject;
  for (auto [element, code] : kTypeCodes)
    dtypes[element] = dtypesByName[std::string(elementName(element)).c_str()];
}

dltensor TorchCaller::read(nb::handle tensor) const {
  dltensor description;
  if (describeTensor(tensor.ptr(), &description) != 0)
    throw nb::python_error();
  return description;
}

/// `like.new_empty(shape, dtype=element)`
nb::object TorchCaller::allocate(nb::handle like, ElementType element,
                                 std::span<const int64_t> shape) const {
  nb::list sizes;
  for (int64_t size : shape)
    sizes.append(size);
  PyObject *arguments[] = {like.ptr(), sizes.ptr(), dtypes.at(element).ptr()};
  PyObject *tensor = PyObject_VectorcallMethod(newEmpty.ptr(), arguments, 2, dtypeKeyword.ptr());
  if (!tensor)
    throw nb::python_error();
  return nb::steal(tensor);
}

nb::object TorchCaller::call(Module &module, size_t entry, nb::args tensors) const {
  Arguments arguments(module, entry, tensors, [&](nb::handle tensor) { return read(tensor); });
  Call call = arguments.prepare();

  std::array<std::byte, 512> storage;
  std::pmr::monotonic_buffer_resource arena(storage.data(), storage.size());
  std::pmr::vector<nb::object> results(&arena);
  std::pmr::vector<DeviceAddress> addresses(&arena);
  for (const TensorType &type : arguments.executable->signature().results) {
    results.push_back(allocate(tensors[0], type.element, call.resultShape(results.size())));
    addresses.push_back(addressOf(read(results.back())));
  }
  // PyTorch hands freed memory only to later work on the same stream, so this may go at once.
  nb::object workspace;
  if (auto bytes = static_cast<int64_t>(call.workspaceBytes()))
    workspace = allocate(tensors[0], ElementType::I8, {&bytes, 1});
  DeviceAddress workspaceAddress = workspace ? addressOf(read(workspace)) : 0;
  auto stream = nb::cast<uintptr_t>(currentStream(arguments.device.device_id));
  {
    // A launch waits when the stream's queue is full.
    nb::gil_scoped_release unlocked;
    call.launch(addresses, workspaceAddress, reinterpret_cast<Stream>(stream));
  }
  return pack(results);
}

nb::object python::callOnCapsules(Module &module, size_t entry, nb::args capsules) {
  Arguments arguments(module, entry, capsules, [](nb::handle capsule) {
    // A `DLManagedTensor` begins with its `DLTensor`. The capsule stays its owner.
    return *static_cast<const dltensor *>(nb::cast<nb::capsule>(capsule).data("dltensor"));
  });
  Call call = arguments.prepare();

  std::vector<nb::object> results;
  std::vector<DeviceAddress> addresses;
  for (const TensorType &type : arguments.executable->signature().results) {
    std::span<const int64_t> sizes = call.resultShape(results.size());
    std::vector<size_t> shape(sizes.begin(), sizes.end());
    size_t bytes = std::accumulate(shape.begin(), shape.end(), size_t(elementBytes(type.element)),
                                   std::multiplies());
    nb::capsule owner = allocateOwned(*arguments.gpu, bytes, addresses.emplace_back());
    const auto *element = std::find_if(std::begin(kTypeCodes), std::end(kTypeCodes),
                                       [&](auto known) { return known.first == type.element; });
    results.push_back(nb::cast(nb::ndarray<nb::array_api>(
        reinterpret_cast<void *>(addresses.back()), shape.size(), shape.data(), owner,
        /*strides=*/nullptr, toDlpack(*element), arguments.device.device_type,
        arguments.device.device_id)));
  }
  DeviceAddress workspace = 0;
  nb::capsule workspaceOwner = allocateOwned(*arguments.gpu, call.workspaceBytes(), workspace);
  {
    nb::gil_scoped_release unlocked;
    call.launch(addresses, workspace, /*stream=*/nullptr);
    arguments.gpu->synchronize(/*stream=*/nullptr);
  }
  return pack(results);
}
