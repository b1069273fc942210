// The functions that host code calls after tile-lower-host. TileMLIR::CRuntime defines them, and a
// host may link its own instead. Like a failed cf.assert, a failure prints a message and aborts.

#ifndef TILE_C_HOSTCALLS_H
#define TILE_C_HOSTCALLS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Chooses this thread's GPU, 0 at first. Call it wherever you call `mgpuSetDefaultDevice`.
void tileHostSetDevice(int32_t ordinal);

/// The multiprocessors of that GPU. `vendor` is a `TileVendor`.
int64_t tileHostMultiprocessors(int32_t vendor);

typedef struct TileTensorMapDimension {
  int64_t size;
  int64_t strideBytes;
  /// The extent of one copy.
  int64_t box;
} TileTensorMapDimension;

/// Writes the 128 bytes of a `CUtensorMap` to `map`, or zeros for an empty tensor. There are up to
/// five dimensions, from the contiguous one outwards.
void tileHostEncodeTensorMap(void *map, uint64_t address, int32_t elementBytes,
                             int32_t swizzleBytes, int32_t rank,
                             const TileTensorMapDimension *dimensions);

#ifdef __cplusplus
}
#endif

#endif // TILE_C_HOSTCALLS_H
