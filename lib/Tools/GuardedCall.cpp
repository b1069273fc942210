#include "tile/Tools/Harness.h"

#include "tile/Runtime/Types.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::runtime;

/// The byte that makes a NaN when every byte of an element is set to it.
static std::byte poisonFor(ElementType type) {
  bool hasOneNan = type == ElementType::F8E4M3FNUZ || type == ElementType::F8E5M2FNUZ;
  return std::byte(hasOneNan ? 0x80 : 0xff);
}

class GuardedCall::Buffer {
public:
  Buffer(Device &device, std::string name, std::byte poison, size_t bytes, size_t guardBytes)
      : device(device), name(std::move(name)), poison(poison), bytes(bytes), guardBytes(guardBytes),
        base(device.allocate(std::max<size_t>(bytes + 2 * guardBytes, 1))) {}

  ~Buffer() {
    try {
      device.free(base);
    } catch (const Error &) {
      // After a kernel has faulted, so does every call. The first error is the one to report.
    }
  }

  DeviceAddress address() const { return base + guardBytes; }

  void initialize(function_ref<void(std::byte *)> write) {
    std::vector<std::byte> image(bytes + 2 * guardBytes, poison);
    if (write)
      write(image.data() + guardBytes);
    if (!image.empty())
      device.copyIn(base, image);
  }

  void checkGuards() const {
    if (guardBytes == 0)
      return;
    std::vector<std::byte> guard(guardBytes);
    for (DeviceAddress start : {base, address() + bytes}) {
      device.copyOut(guard, start);
      if (llvm::any_of(guard, [&](std::byte value) { return value != poison; }))
        throw Error("a kernel wrote " + std::string(start == base ? "before " : "past ") + name);
    }
  }

private:
  Device &device;
  std::string name;
  std::byte poison;
  size_t bytes, guardBytes;
  DeviceAddress base;
};

DeviceAddress GuardedCall::addBuffer(std::string name, ElementType element, size_t bytes,
                                     function_ref<void(std::byte *)> write) {
  buffers.push_back(
      std::make_unique<Buffer>(device, std::move(name), poisonFor(element), bytes, guardBytes));
  buffers.back()->initialize(write);
  return buffers.back()->address();
}

GuardedCall::GuardedCall(Device &device, Executable &executable,
                         ArrayRef<ReferenceTensor> arguments, ArrayRef<Storage> storage,
                         size_t guardBytes)
    : device(device), guardBytes(llvm::alignTo(guardBytes, 256)) {
  for (size_t index = 0; index < arguments.size(); ++index) {
    const runtime::TensorType &type = arguments[index].type;
    Storage layout = storage.empty() ? Storage() : storage[index];
    ArrayRef<int64_t> steps = strides.emplace_back(layout.strides(type.shape));
    int64_t last = layout.offset;
    for (auto [size, stride] : llvm::zip(type.shape, steps))
      last += (size - 1) * stride;
    int64_t span = arguments[index].bytes.empty() ? 0 : last + 1;
    size_t skipped = span ? layout.offset * elementBytes(type.element) : 0;
    DeviceAddress address =
        addBuffer("argument " + std::to_string(index), type.element,
                  countBytes({type.element, {span}}), [&](std::byte *image) {
                    if (span)
                      copyElements(type, image + skipped, steps, arguments[index].bytes.data(),
                                   Storage().strides(type.shape));
                  });
    views.push_back({address + skipped, type.element, type.shape, strides.back()});
  }

  call.emplace(executable, views);
  for (auto [argument, rows] : call->variant().groupEnds)
    call->checkGroupEnds(argument, integersOf(arguments[argument]));

  for (auto [index, declared] : llvm::enumerate(executable.signature().results)) {
    std::span<const int64_t> shape = call->resultShape(index);
    resultTypes.push_back({declared.element, {shape.begin(), shape.end()}});
    results.push_back(addBuffer("result " + std::to_string(index), declared.element,
                                countBytes(resultTypes.back())));
  }
  workspace = addBuffer("the workspace", ElementType::F32, call->workspaceBytes());
}

GuardedCall::~GuardedCall() = default;

void GuardedCall::launch() { call->launch(results, workspace, /*stream=*/nullptr); }

std::vector<ReferenceTensor> GuardedCall::finish() {
  device.synchronize(/*stream=*/nullptr);
  for (const std::unique_ptr<Buffer> &buffer : buffers)
    buffer->checkGuards();
  std::vector<ReferenceTensor> tensors;
  for (auto [type, address] : llvm::zip(resultTypes, results)) {
    tensors.push_back({type, std::vector<std::byte>(countBytes(type))});
    if (!tensors.back().bytes.empty())
      device.copyOut(tensors.back().bytes, address);
  }
  return tensors;
}
