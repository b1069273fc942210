// Decides which values reach memory, and what each kernel computes on the way.

#ifndef TILE_LIB_TRANSFORMS_TENSOR_FUSIONPLAN_H
#define TILE_LIB_TRANSFORMS_TENSOR_FUSIONPLAN_H

#include "Access.h"

#include <deque>

namespace mlir::tile {

struct KernelPlan;

/// One element of a tensor, as seen from one position of a kernel's output.
struct Element {
  enum class Source : uint8_t {
    Memory,
    /// The tensor's op is computed in the kernel, from `operands`.
    Inlined,
    /// The tensor is one of the kernel's products.
    Accumulator,
    /// The tensor is a `tile.expand_groups` over the kernel's groups.
    Group,
  };

  KernelPlan *kernel;
  Value tensor;
  Access access;
  Source source = Source::Memory;
  SmallVector<Element *, 2> operands;
};

struct KernelPlan {
  /// The element that the kernel writes.
  Element *root = nullptr;
  /// These two run from the last in the program to the first.
  SmallVector<Element *> inlined, accumulators;

  /// Set in a kernel whose rows are divided into groups.
  Value ends;
  /// The dimension of the output that `ends` divides.
  int rowDim = 0;
  Attribute schedule;

  /// Owns the elements, and keeps their addresses.
  std::deque<Element> elements;
  DenseMap<Value, SmallVector<Element *, 2>> elementsByTensor;
  int64_t numOps = 0;
};

/// Plans the kernels of a function that `normalizeForFusion` has prepared.
FailureOr<std::deque<KernelPlan>> planFusion(func::FuncOp func, HostSizes &sizes);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_FUSIONPLAN_H
