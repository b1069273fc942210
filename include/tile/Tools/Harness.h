// Runs an executable on host tensors in a way that shows mistakes, and judges the results.

#ifndef TILE_TOOLS_HARNESS_H
#define TILE_TOOLS_HARNESS_H

#include "tile/Reference/Reference.h"
#include "tile/Runtime/Executable.h"

#include <optional>
#include <random>

namespace mlir::tile {

/// How an argument is laid out on the device. By default it is dense and aligned.
struct Storage {
  enum class Order : uint8_t {
    RowMajor,
    /// The last two dimensions are swapped.
    Transposed,
    /// All dimensions are reversed.
    ColumnMajor,
  };
  Order order = Order::RowMajor;
  /// Elements between an aligned address and the first element.
  int64_t offset = 0;
  /// Elements after each run of the contiguous dimension.
  int64_t padding = 0;

  /// The strides, in elements, of a tensor that is stored so.
  std::vector<int64_t> strides(ArrayRef<int64_t> shape) const;
};

/// The bytes of a dense tensor. Throws `runtime::Error` if no machine could hold them.
size_t countBytes(const runtime::TensorType &type);

/// Copies elements of `type` between two layouts, which are given as strides in elements.
void copyElements(const runtime::TensorType &type, std::byte *to, ArrayRef<int64_t> toStrides,
                  const std::byte *from, ArrayRef<int64_t> fromStrides);

/// Floats between `-scale` and `scale`, or small integers.
ReferenceTensor randomTensor(runtime::TensorType type, std::mt19937_64 &random, double scale = 1);

/// A vector of i32 or i64.
ReferenceTensor integerTensor(runtime::ElementType element, ArrayRef<int64_t> values);

/// The elements of a tensor of i32 or i64.
std::vector<int64_t> integersOf(const ReferenceTensor &tensor);

/// A call whose results, workspace and padding begin as NaN, and whose buffers lie between guard
/// bytes. Every failure throws `runtime::Error`.
class GuardedCall {
public:
  /// Copies the arguments in, compiles, and checks the group ends. `storage` is empty or has an
  /// item for each argument. Guards are rounded up to 256 bytes. A device that checks accesses by
  /// itself, as the simulator does, sees more without them.
  GuardedCall(runtime::Device &device, runtime::Executable &executable,
              ArrayRef<ReferenceTensor> arguments, ArrayRef<Storage> storage, size_t guardBytes);
  ~GuardedCall();

  /// Queues the kernels on the default stream.
  void launch();

  /// Waits, checks the guards, and returns the results.
  std::vector<ReferenceTensor> finish();

private:
  class Buffer;
  runtime::DeviceAddress addBuffer(std::string name, runtime::ElementType element, size_t bytes,
                                   function_ref<void(std::byte *)> write = nullptr);

  runtime::Device &device;
  size_t guardBytes;
  std::vector<std::unique_ptr<Buffer>> buffers;
  std::vector<std::vector<int64_t>> strides;
  std::vector<runtime::TensorView> views;
  std::optional<runtime::Call> call;
  std::vector<runtime::TensorType> resultTypes;
  std::vector<runtime::DeviceAddress> results;
  runtime::DeviceAddress workspace = 0;
};

/// How far a result is from its reference.
struct Comparison {
  /// The norm of the difference over that of the reference, among finite elements.
  double relativeError = 0;
  /// Empty if the result is right. Otherwise it counts the wrong elements and shows the first.
  std::string mismatch;
};

/// Two units in the last place of a narrow float, the drift of a long sum for a wide one, and zero
/// for an integer.
double defaultTolerance(runtime::ElementType type);

/// An element is wrong if it is off by more than `tolerance` times the sum of its own size and the
/// reference's root mean square, or if only one side is NaN.
Comparison compareTensors(const ReferenceTensor &found, const ReferenceTensor &expected,
                          double tolerance);

} // namespace mlir::tile

#endif // TILE_TOOLS_HARNESS_H
