// How large a program may be. Anything larger is refused with a diagnostic.

#ifndef TILE_DIALECT_LIMITS_H
#define TILE_DIALECT_LIMITS_H

#include <cstdint>

namespace mlir::tile {

/// Dimensions of one tensor.
constexpr int64_t kMaxRank = 8;

/// Elements along one dimension, so that kernels can keep coordinates in 32 bits.
constexpr int64_t kMaxDimension = INT32_MAX;

/// Elements of one tensor, so that no count of bytes overflows.
constexpr int64_t kMaxElements = int64_t{1} << 48;

/// Groups of one product.
constexpr int64_t kMaxGroups = 65536;

/// Experts of one routing, whose counters share a workgroup's memory.
constexpr int64_t kMaxExperts = 4096;

/// Experts that one token chooses.
constexpr int64_t kMaxSlotsPerToken = 64;

/// Tensors that one epilogue writes.
constexpr int64_t kMaxOutputs = 4;

/// Accumulators of one kernel: a gate and the values that it gates.
constexpr int64_t kMaxWeights = 2;

/// Tensors that one epilogue or elementwise kernel reads. Their addresses and strides must fit a
/// kernel's parameters.
constexpr int64_t kMaxInputs = 32;

/// Scalar ops in one epilogue or elementwise kernel.
constexpr int64_t kMaxBodyOps = 1024;

} // namespace mlir::tile

#endif // TILE_DIALECT_LIMITS_H
