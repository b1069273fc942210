// Loads and launches artifacts from C. The library, TileMLIR::CRuntime, holds no LLVM.
//
// A function that can fail returns an error, which the caller destroys, or else null. Destroying
// null does nothing. Threads may share a device and a program, but not a call.

#ifndef TILE_C_RUNTIME_H
#define TILE_C_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TileError TileError;

/// Says what was expected and what was found. It lasts as long as the error.
const char *tileErrorMessage(const TileError *error);
void tileErrorDestroy(TileError *error);

/// A GPU, which lives as long as the process.
typedef struct TileDevice TileDevice;

typedef enum TileVendor { TileVendorNvidia, TileVendorAmd } TileVendor;

/// Opens the vendor's driver, and the GPU with that number.
TileError *tileDeviceGet(TileVendor vendor, int ordinal, TileDevice **device);

/// Device memory, for programs that have no allocator of their own. It is aligned to 256 bytes.
TileError *tileDeviceAllocate(TileDevice *device, size_t bytes, void **address);
TileError *tileDeviceFree(TileDevice *device, void *address);

/// Both copies have finished when they return.
TileError *tileDeviceCopyIn(TileDevice *device, void *to, const void *from, size_t bytes);
TileError *tileDeviceCopyOut(TileDevice *device, void *to, const void *from, size_t bytes);

/// Waits for a `CUstream` or `hipStream_t`, and fails if one of its kernels did.
TileError *tileDeviceSynchronize(TileDevice *device, void *stream);

/// An artifact on a device.
typedef struct TileProgram TileProgram;

/// Fails if the artifact is damaged, of another version, or for another kind of GPU.
TileError *tileProgramLoad(TileDevice *device, const void *bytes, size_t size,
                           TileProgram **program);
TileError *tileProgramLoadFile(TileDevice *device, const char *path, TileProgram **program);

/// Its calls must be destroyed first. Kernels that are already queued still run.
void tileProgramDestroy(TileProgram *program);

/// A tensor in device memory.
typedef struct TileTensor {
  void *data;
  /// As MLIR spells it, such as "bf16" or "i32".
  const char *element;
  size_t rank;
  const int64_t *sizes;
  /// In elements. Null means row-major without gaps.
  const int64_t *strides;
} TileTensor;

/// A function of a program, with its arguments. It may be launched many times.
typedef struct TileCall TileCall;

/// Checks the arguments against the function `entry`. Their descriptions are copied.
TileError *tileCallCreate(TileProgram *program, const char *entry, const TileTensor *arguments,
                          size_t count, TileCall **call);
void tileCallDestroy(TileCall *call);

size_t tileCallResultCount(const TileCall *call);

/// Describes a result, with null `data`, and gives its size. The description lasts as long as the
/// call. Either output may be null.
TileError *tileCallResult(const TileCall *call, size_t index, TileTensor *result, size_t *bytes);

/// The scratch memory that a launch needs.
size_t tileCallWorkspaceBytes(const TileCall *call);

/// Queues the kernels on `stream`, or on the default stream if that is null. Results are aligned to
/// 16 bytes, and the workspace to 256.
TileError *tileCallLaunch(TileCall *call, void *const *results, size_t count, void *workspace,
                          void *stream);

#ifdef __cplusplus
}
#endif

#endif // TILE_C_RUNTIME_H
