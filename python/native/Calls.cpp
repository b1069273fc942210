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

std::optional<ElementType> elementOf(const dltensor &tensor) {
  for (auto known : kTypeCodes)
    if (toDlpack(known) == tensor.dtype)
      return known.first;
  return std::nullopt;
}

/// A vector whose first few elements take nothing from the heap.
template <typename Element>
class SmallVector {
  std::array<std::byte, 16 * sizeof(Element)> storage;
  std::pmr::monotonic_buffer_resource arena{storage.data(), storage.size()};

public:
  SmallVector() { items.reserve(12); }
  std::pmr::vector<Element> items{&arena};
};

/// A call's arguments, which are all on one GPU.
class Arguments {
public:
  Arguments(Module &module, size_t entry, std::span<const dltensor> tensors)
      : module(module), entry(entry) {
    if (tensors.empty())
      throw Error(module.artifact.entries.at(entry).name +
                  ": expected an argument, which says what GPU to run on");
    for (const dltensor &tensor : tensors)
      add(tensor);
    bool isNvidia = device.device_type == nb::device::cuda::value;
    gpu = &getGpu(isNvidia ? Vendor::Nvidia : Vendor::Amd, device.device_id);
    executable = &module.executable(entry, *gpu);
  }

  /// Other threads run while this compiles.
  Call prepare() const {
    std::optional<nb::gil_scoped_release> unlocked;
    return {*executable, views.items, [&] { unlocked.emplace(); }};
  }

  nb::dlpack::device device;
  Gpu *gpu = nullptr;
  Executable *executable = nullptr;

private:
  [[noreturn]] void reject(const std::string &message) const {
    throw Error(describeArgument(module.artifact.entries.at(entry), module.argumentNames,
                                 views.items.size()) +
                ": expected " + message);
  }

  void add(const dltensor &tensor) {
    auto [type, ordinal] = tensor.device;
    if (type != nb::device::cuda::value && type != nb::device::rocm::value)
      reject(std::string("a tensor on a GPU, found one on ") +
             (type == nb::device::cpu::value ? "the CPU" : "another kind of device"));
    if (views.items.empty())
      device = tensor.device;
    if (type != device.device_type || ordinal != device.device_id)
      reject("a tensor on GPU " + std::to_string(device.device_id) +
             ", as the first is, found one on GPU " + std::to_string(ordinal));
    std::optional<ElementType> element = elementOf(tensor);
    if (!element)
      reject("floats, signed integers or booleans, found DLPack's type code " +
             std::to_string(tensor.dtype.code) + " with " + std::to_string(tensor.dtype.bits) +
             " bits");
    size_t rank = tensor.ndim;
    views.items.push_back({addressOf(tensor),
                           *element,
                           {tensor.shape, rank},
                           {tensor.strides, tensor.strides ? rank : 0}});
  }

  Module &module;
  size_t entry;
  SmallVector<TensorView> views;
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

nb::object ModuleFamily::find(nb::handle options, const nb::tuple &objects,
                              std::span<const dltensor> tensors) {
  uint64_t present = 0;
  for (nb::handle object : objects)
    present = present << 1 | !object.is_none();
  size_t position = members.size();
  if (PyObject *known = PyDict_GetItemWithError(positions.ptr(), options.ptr())) {
    position = nb::cast<size_t>(nb::handle(known));
  } else if (PyErr_Occurred()) {
    throw nb::python_error();
  } else {
    positions[options] = position;
    members.emplace_back();
  }

  auto fits = [&](const Module &module) {
    const std::vector<TensorType> &types = module.artifact.entries[0].arguments;
    return std::equal(types.begin(), types.end(), tensors.begin(), tensors.end(),
                      [](const TensorType &type, const dltensor &tensor) {
                        return matchesShape(type.shape, {tensor.shape, size_t(tensor.ndim)}) &&
                               elementOf(tensor) == type.element;
                      });
  };
  for (const Member &member : members[position])
    if (member.present == present && fits(*member.module))
      return member.owner;
  nb::object owner = declare(options, objects);
  Module &module = nb::cast<Module &>(owner);
  // A module that does not fit is only there to refuse the call, and to say why.
  if (fits(module))
    members[position].push_back({present, &module, owner});
  return owner;
}

TorchCaller::TorchCaller(nb::capsule exchange, nb::dict dtypesByName, nb::callable currentGpu,
                         nb::callable currentStream, nb::callable emptyStrided)
    : currentGpu(std::move(currentGpu)), currentStream(std::move(currentStream)),
      emptyStrided(std::move(emptyStrided)) {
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

nb::object TorchCaller::allocate(nb::handle like, bool onCurrentGpu, ElementType element,
                                 std::span<const int64_t> shape) const {
  nb::object sizes = nb::steal(PyTuple_New(std::ssize(shape)));
  nb::object strides = nb::steal(PyTuple_New(std::ssize(shape)));
  int64_t stride = 1;
  for (auto dim = std::ssize(shape); dim-- > 0; stride *= std::max<int64_t>(shape[dim], 1)) {
    PyTuple_SetItem(sizes.ptr(), dim, PyLong_FromLongLong(shape[dim]));
    PyTuple_SetItem(strides.ptr(), dim, PyLong_FromLongLong(stride));
  }
  if (onCurrentGpu)
    return emptyStrided(sizes, strides, dtypes.at(element));
  return like.attr("new_empty")(sizes, nb::arg("dtype") = dtypes.at(element));
}

nb::object TorchCaller::call(Module &module, size_t entry, nb::args objects) const {
  SmallVector<dltensor> tensors;
  for (nb::handle object : objects)
    tensors.items.push_back(read(object));
  return launch(module, entry, objects, tensors.items);
}

nb::object TorchCaller::dispatch(ModuleFamily &family, nb::handle options,
                                 const nb::tuple &objects) const {
  SmallVector<dltensor> tensors;
  for (nb::handle object : objects) {
    if (object.is_none())
      continue;
    if (dltensor tensor; describeTensor(object.ptr(), &tensor) == 0) {
      tensors.items.push_back(tensor);
      continue;
    }
    PyErr_Clear();
    nb::object refuser = family.declare(options, objects);
    const Module &named = nb::cast<Module &>(refuser);
    nb::str found = nb::str("{} on {}").format(object.attr("layout"), object.attr("device"));
    throw Error(
        describeArgument(named.artifact.entries[0], named.argumentNames, tensors.items.size()) +
        ": expected torch.strided on a GPU, found " + found.c_str());
  }
  nb::object module = family.find(options, objects, tensors.items);
  return launch(nb::cast<Module &>(module), /*entry=*/0, objects, tensors.items);
}

nb::object TorchCaller::launch(Module &module, size_t entry, const nb::tuple &objects,
                               std::span<const dltensor> tensors) const {
  Arguments arguments(module, entry, tensors);
  Call call = arguments.prepare();

  bool isCurrent = nb::cast<int>(currentGpu()) == arguments.device.device_id;
  SmallVector<nb::object> results;
  SmallVector<DeviceAddress> addresses;
  for (const TensorType &type : arguments.executable->signature().results) {
    std::span<const int64_t> shape = call.resultShape(results.items.size());
    results.items.push_back(allocate(objects[0], isCurrent, type.element, shape));
    addresses.items.push_back(addressOf(read(results.items.back())));
  }
  // PyTorch hands freed memory only to later work on the same stream, so this may go at once.
  nb::object workspace;
  if (auto bytes = static_cast<int64_t>(call.workspaceBytes()))
    workspace = allocate(objects[0], isCurrent, ElementType::I8, {&bytes, 1});
  DeviceAddress workspaceAddress = workspace ? addressOf(read(workspace)) : 0;
  auto stream = nb::cast<uintptr_t>(currentStream(arguments.device.device_id));
  {
    // A launch waits when the stream's queue is full.
    nb::gil_scoped_release unlocked;
    call.launch(addresses.items, workspaceAddress, reinterpret_cast<Stream>(stream));
  }
  return pack(results.items);
}

nb::object python::callOnCapsules(Module &module, size_t entry, nb::args capsules) {
  // A `DLManagedTensor` begins with its `DLTensor`. The capsule stays its owner.
  std::vector<dltensor> tensors;
  for (nb::handle capsule : capsules)
    tensors.push_back(*static_cast<dltensor *>(nb::cast<nb::capsule>(capsule).data("dltensor")));
  Arguments arguments(module, entry, tensors);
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
