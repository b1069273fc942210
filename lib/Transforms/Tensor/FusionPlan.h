// Decides which values reach memory, and what each kernel computes on the way.

#ifndef TILE_LIB_TRANSFORMS_TENSOR_FUSIONPLAN_H
#define TILE_LIB_TRANSFORMS_TENSOR_FUSIONPLAN_H

#include "Access.h"
#include "tile/Dialect/FusedOps.h"

#include <deque>

namespace mlir::tile {

struct KernelPlan;

/// One element of a tensor, as seen from one position of a kernel's output.
struct Element {
  enum class Source : uint8_t {
    Memory,
    /// The tensor's op is computed in the kernel, from `operands`.
    Inlined,
    /// The tensor is what the kernel sums before its body runs: a product, a combine or a gather.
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
  /// The first of the tensors that the kernel writes, which all have its shape.
  Value getOutput() const { return roots.front()->tensor; }

  /// The elements that the kernel writes. Only a grouped product's kernel has more than one. These
  /// three lists run from the last in the program to the first.
  SmallVector<Element *> roots, inlined, accumulators;

  /// Set in a kernel that quantizes its output: the block scales that it also writes.
  Value scale;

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

struct FusionPlan {
  std::deque<KernelPlan> kernels;
  /// The transpositions whose results are needed in memory, where a view of their input serves.
  SmallVector<ElementwiseOp> views;
};

/// Plans the kernels of a function that `normalizeForFusion` has prepared.
FailureOr<FusionPlan> planFusion(func::FuncOp func, HostSizes &sizes);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSOR_FUSIONPLAN_H
