// What the compiler can prove about indices and memrefs, by following their definitions.

#ifndef TILE_ANALYSIS_FACTS_H
#define TILE_ANALYSIS_FACTS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace mlir::tile {

/// A power of two that divides the integer.
int64_t knownDivisor(Value integer);

/// A power of two that divides the size of a memref's dimension.
int64_t knownSizeDivisor(Value memref, int64_t dim);

/// A number that the integer, taken as not negative, never exceeds.
std::optional<int64_t> knownMaximum(Value integer);

/// Whether the fragment is known to hold nothing but +0.
bool isZero(Value fragment);

/// The dimension whose stride is known to be one, or -1.
int contiguousDim(MemRefType type);

/// A power of two, up to a vector's bytes, that divides the memref's address and its strides in
/// bytes, other than the contiguous one.
int knownAlignment(Value memref);

/// The bytes of the widest vectors that the memref's contiguous dimension is sure to consist of.
int knownVectorBytes(Value memref);

/// The size of a dimension in the calls that the function is tuned for.
std::optional<int64_t> typicalSize(Value memref, int64_t dim);

/// The memref that this one is a view of, through any number of views.
Value underlyingMemref(Value memref);

/// The function argument that the memref is a view of, or null.
BlockArgument underlyingArgument(Value memref);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_FACTS_H
