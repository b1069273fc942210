// usage: host ROWS [OFFSET]. Calls layers.mlir once upstream has lowered it, with x that many bytes
// off its alignment. It stands in for upstream's CUDA wrappers, which Debian does not package.

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) ((call) == CUDA_SUCCESS ? (void)0 : (puts("failed: " #call), exit(2)))

static void enterContext(void) {
  static CUcontext context;
  if (context)
    return;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxPushCurrent(context));
}

CUmodule mgpuModuleLoadJIT(const void *code, int level) {
  CUmodule module;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  enterContext();
  CHECK(cuThreadExchangeStreamCaptureMode(&mode));
  CHECK(cuModuleLoadDataEx(&module, code, 0, NULL, NULL));
  CHECK(cuThreadExchangeStreamCaptureMode(&mode));
  return module;
}

void mgpuModuleUnload(CUmodule module) {}

CUfunction mgpuModuleGetFunction(CUmodule module, const char *name) {
  CUfunction function;
  CHECK(cuModuleGetFunction(&function, module, name));
  return function;
}

void mgpuLaunchKernel(CUfunction function, long gridX, long gridY, long gridZ, long blockX,
                      long blockY, long blockZ, int shared, CUstream stream, void **parameters,
                      void **extra) {
  CUlaunchConfig config = {gridX, gridY, gridZ, blockX, blockY, blockZ, shared, stream};
  CHECK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared));
  CHECK(cuLaunchKernelEx(&config, function, parameters, extra));
}

/// The kernels declare their clusters too.
void mgpuLaunchClusterKernel(CUfunction function, long clusterX, long clusterY, long clusterZ,
                             long gridX, long gridY, long gridZ, long blockX, long blockY,
                             long blockZ, int shared, CUstream stream, void **parameters,
                             void **extra) {
  mgpuLaunchKernel(function, gridX, gridY, gridZ, blockX, blockY, blockZ, shared, stream,
                   parameters, extra);
}

CUstream mgpuStreamCreate(void) { return NULL; }
void mgpuStreamSynchronize(CUstream stream) { CHECK(cuStreamSynchronize(stream)); }
void mgpuStreamDestroy(CUstream stream) {}

static int liveBuffers;

CUdeviceptr mgpuMemAlloc(size_t bytes, CUstream stream, bool shared) {
  CUdeviceptr address;
  CHECK(cuMemAlloc(&address, bytes + 1));
  ++liveBuffers;
  return address;
}

void mgpuMemFree(CUdeviceptr address, CUstream stream) {
  CHECK(cuMemFree(address));
  --liveBuffers;
}

enum { Width = 256, MostRows = 1000 };

typedef struct Matrix {
  CUdeviceptr allocated, aligned;
  int64_t offset, sizes[2], strides[2];
} Matrix;

void _mlir_ciface_layers(Matrix *x, Matrix *w, Matrix *y);

/// Only the stand-in driver has it.
__attribute__((weak)) const char *takeCudaLog(void);

static Matrix upload(const void *data, size_t bytes, int64_t rows, int offset) {
  CUdeviceptr address;
  CHECK(cuMemAlloc(&address, bytes + offset));
  CHECK(cuMemcpyHtoD(address + offset, data, bytes));
  return (Matrix){address, address + offset, 0, {rows, Width}, {Width, 1}};
}

static uint16_t toBf16(float value) {
  union {
    float value;
    uint32_t bits;
  } both = {value};
  return both.bits >> 16;
}

static int element(int row, int column) { return (row * 7 + column * 3) % 31 - 15; }

int main(int argc, char **argv) {
  static uint16_t x[MostRows][Width], w[Width][Width];
  static float y[MostRows][Width];
  int rows = atoi(argv[1]), right = 0;
  setbuf(stdout, NULL);
  // Each product doubles a row, and rotates it by one place.
  for (int column = 0; column < Width; ++column) {
    w[(column + 1) % Width][column] = toBf16(2);
    for (int row = 0; row < rows; ++row)
      x[row][column] = toBf16(element(row, column));
  }
  Matrix input = upload(x, sizeof x, rows, argc > 2 ? atoi(argv[2]) : 0);
  Matrix weights = upload(w, sizeof w, Width, 0), output = upload(y, sizeof y, rows, 0);
  _mlir_ciface_layers(&input, &weights, &output);
  CHECK(cuMemcpyDtoH(y, output.aligned, sizeof y));
  for (int row = 0; row < rows; ++row)
    for (int column = 0; column < Width; ++column)
      right += y[row][column] == 4 * element(row, (column + 2) % Width);
  printf("%s%d buffers leak, and %d of %d values are right\n", takeCudaLog ? takeCudaLog() : "",
         liveBuffers, right, rows * Width);
}
