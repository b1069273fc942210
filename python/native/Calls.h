// Calls of a module on the tensors of a framework, which are read through DLPack.

#ifndef TILE_PYTHON_CALLS_H
#define TILE_PYTHON_CALLS_H

#include "Module.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

namespace mlir::tile::python {

namespace nb = nanobind;

/// The modules behind one op, which differ in their options, types and static sizes.
class ModuleFamily {
public:
  /// `factory(options, *tensors)` gives the module for a call. Its one entry takes the tensors that
  /// are not None. The options are a tuple.
  explicit ModuleFamily(nb::callable factory) : factory(std::move(factory)) {}

  nb::object declare(nb::handle options, const nb::tuple &objects) const {
    return factory(options, *objects);
  }

  /// Asks the factory only if no module that it has given fits `tensors`, which are `objects`
  /// without the Nones.
  nb::object find(nb::handle options, const nb::tuple &objects,
                  std::span<const nb::dlpack::dltensor> tensors);

private:
  struct Member {
    /// A bit for each object that is not None.
    uint64_t present;
    Module *module;
    nb::object owner;
  };
  nb::callable factory;
  /// From options to a position in `members`.
  nb::dict positions;
  std::vector<std::vector<Member>> members;
};

/// Calls on PyTorch's tensors, on its current stream and with memory from its allocator. It links
/// nothing of PyTorch.
class TorchCaller {
public:
  /// `exchange` is `torch.Tensor.__dlpack_c_exchange_api__`, and `dtypes` maps each element's name
  /// to its `torch.dtype`. The rest are `currentGpu()`, `currentStream(gpu)` as an integer, and
  /// `emptyStrided(sizes, strides, dtype)`, which allocates on the current GPU.
  TorchCaller(nb::capsule exchange, nb::dict dtypes, nb::callable currentGpu,
              nb::callable currentStream, nb::callable emptyStrided);

  /// Returns a tensor, or a tuple unless the entry has exactly one result.
  nb::object call(Module &module, size_t entry, nb::args tensors) const;

  /// Calls the member of the family that fits. Absent tensors are None.
  nb::object dispatch(ModuleFamily &family, nb::handle options, const nb::tuple &tensors) const;

private:
  nb::dlpack::dltensor read(nb::handle tensor) const;
  nb::object launch(Module &module, size_t entry, const nb::tuple &objects,
                    std::span<const nb::dlpack::dltensor> tensors) const;
  nb::object allocate(nb::handle like, bool onCurrentGpu, runtime::ElementType element,
                      std::span<const int64_t> shape) const;

  int (*describeTensor)(PyObject *, nb::dlpack::dltensor *);
  std::map<runtime::ElementType, nb::object> dtypes;
  nb::callable currentGpu, currentStream, emptyStrided;
};

/// Calls an entry on DLPack capsules, on the default stream, and waits. The results are DLPack
/// tensors that own memory from the driver.
nb::object callOnCapsules(Module &module, size_t entry, nb::args capsules);

} // namespace mlir::tile::python

#endif // TILE_PYTHON_CALLS_H
