// Runs the artifact of examples/demo.mlir on a GPU, and checks it against plain loops.
//
//   tile-opt examples/demo.mlir --target=sm_90a --emit=artifact -o demo.tile
//   run-demo nvidia demo.tile

#include "tile-c/Runtime.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { Rows = 200, Groups = 4, Columns = 128, Depth = 256 };

typedef uint16_t Bf16;

static const int32_t ends[Groups] = {70, 70, 71, Rows};
static Bf16 x[Rows][Depth], w[Groups][Columns][Depth], y[Rows][Columns];

static float widen(Bf16 value) {
  uint32_t bits = (uint32_t)value << 16;
  float wide;
  memcpy(&wide, &bits, sizeof wide);
  return wide;
}

/// Either sign, and a magnitude from 1/8 to 1/2.
static Bf16 randomValue(void) { return (Bf16)(0x3e00 | (rand() & 0x80ff)); }

static void check(TileError *error) {
  if (!error)
    return;
  fprintf(stderr, "run-demo: %s\n", tileErrorMessage(error));
  tileErrorDestroy(error);
  exit(1);
}

static void *upload(TileDevice *device, const void *data, size_t bytes) {
  void *address;
  check(tileDeviceAllocate(device, bytes, &address));
  check(tileDeviceCopyIn(device, address, data, bytes));
  return address;
}

static void run(TileDevice *device, TileProgram *program) {
  TileTensor arguments[] = {
      {upload(device, x, sizeof x), "bf16", 2, (int64_t[]){Rows, Depth}, NULL},
      {upload(device, w, sizeof w), "bf16", 3, (int64_t[]){Groups, Columns, Depth}, NULL},
      {upload(device, ends, sizeof ends), "i32", 1, (int64_t[]){Groups}, NULL}};
  TileCall *call;
  check(tileCallCreate(program, "demo", arguments, 3, &call));

  TileTensor result;
  size_t bytes;
  void *workspace;
  check(tileCallResult(call, 0, &result, &bytes));
  check(tileDeviceAllocate(device, bytes, &result.data));
  check(tileDeviceAllocate(device, tileCallWorkspaceBytes(call), &workspace));

  check(tileCallLaunch(call, &result.data, 1, workspace, NULL));
  check(tileDeviceSynchronize(device, NULL));
  check(tileDeviceCopyOut(device, y, result.data, sizeof y));
  printf("result: %ld x %ld %s\n", (long)result.sizes[0], (long)result.sizes[1], result.element);

  tileCallDestroy(call);
  void *buffers[] = {arguments[0].data, arguments[1].data, arguments[2].data, result.data,
                     workspace};
  for (size_t i = 0; i < sizeof buffers / sizeof *buffers; ++i)
    check(tileDeviceFree(device, buffers[i]));
}

static int countRight(void) {
  int right = 0;
  for (int row = 0, group = 0; row < Rows; ++row) {
    while (row >= ends[group])
      ++group;
    for (int column = 0; column < Columns; ++column) {
      float sum = 0;
      for (int k = 0; k < Depth; ++k)
        sum += widen(x[row][k]) * widen(w[group][column][k]);
      float expected = sum / (1 + expf(-sum));
      right += fabsf(widen(y[row][column]) - expected) <= 1e-4f + fabsf(expected) / 128;
    }
  }
  return right;
}

int main(int argc, char **argv) {
  if (argc != 3 || (strcmp(argv[1], "nvidia") != 0 && strcmp(argv[1], "amd") != 0)) {
    fputs("usage: run-demo nvidia|amd ARTIFACT\n", stderr);
    return 1;
  }
  for (int k = 0; k < Depth; ++k) {
    for (int row = 0; row < Rows; ++row)
      x[row][k] = randomValue();
    for (int row = 0; row < Groups * Columns; ++row)
      w[row / Columns][row % Columns][k] = randomValue();
  }

  TileDevice *device;
  TileProgram *program;
  check(tileDeviceGet(strcmp(argv[1], "amd") == 0 ? TileVendorAmd : TileVendorNvidia, 0, &device));
  check(tileProgramLoadFile(device, argv[2], &program));
  run(device, program);
  tileProgramDestroy(program);

  int right = countRight();
  printf("%d of %d values are right\n", right, Rows * Columns);
  return right != Rows * Columns;
}
