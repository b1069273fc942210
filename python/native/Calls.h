// Calls of a module on the tensors of a framework, which are read through DLPack.

#ifndef TILE_PYTHON_CALLS_H
#define TILE_PYTHON_CALLS_H

#include "Module.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

namespace mlir::tile::python {

namespace nb = nanobind;

/// Calls on PyTorch's tensors, on its current stream and with memory from its allocator. It links
/// nothing of PyTorch.
class TorchCaller {
public:
  /// `exchange` is `torch.Tensor.__dlpack_c_exchange_api__`, `currentStream` maps a GPU's number to
  /// a raw stream, and `dtypes` maps each element's name to its `torch.dtype`.
  TorchCaller(nb::capsule exchange, nb::callable currentStream, nb::dict dtypes);

  /// Returns a tensor, or a tuple unless the entry has exactly one result.
  nb::object call(Module &module, size_t entry, nb::args tensors) const;

private:
  nb::dlpack::dltensor read(nb::handle tensor) const;
  nb::object allocate(nb::handle like, runtime::ElementType element,
                      std::span<const int64_t> shape) const;

  int (*describeTensor)(PyObject *, nb::dlpack::dltensor *);
  nb::callable currentStream;
  std::map<runtime::ElementType, nb::object> dtypes;
  nb::str newEmpty;
  nb::tuple dtypeKeyword;
};

/// Calls an entry on DLPack capsules, on the default stream, and waits. The results are DLPack
/// tensors that own memory from the driver.
nb::object callOnCapsules(Module &module, size_t entry, nb::args capsules);

} // namespace mlir::tile::python

#endif // TILE_PYTHON_CALLS_H
