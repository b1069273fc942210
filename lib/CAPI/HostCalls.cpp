#include "tile-c/HostCalls.h"

#include "Errors.h"
#include "tile/Runtime/Gpu.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace mlir::tile::capi;
using namespace mlir::tile::runtime;

static thread_local int chosenGpu = 0;

static void abortOn(const TileError *error) {
  if (!error)
    return;
  std::fprintf(stderr, "tile: %s\n", error->message.c_str());
  std::abort();
}

void tileHostSetDevice(int32_t ordinal) { chosenGpu = ordinal; }

int64_t tileHostMultiprocessors(int32_t vendor) {
  int64_t count = 0;
  abortOn(
      catching([&] { count = getGpu(static_cast<Vendor>(vendor), chosenGpu).multiprocessors(); }));
  return count;
}

void tileHostEncodeTensorMap(void *map, uint64_t address, int32_t elementBytes,
                             int32_t swizzleBytes, int32_t rank,
                             const TileTensorMapDimension *dimensions) {
  abortOn(catching([&] {
    TensorMapValues values{.elementBytes = elementBytes,
                           .rank = rank,
                           .address = address,
                           .swizzleBytes = swizzleBytes};
    bool isEmpty = false;
    for (int dim = 0; dim < rank; ++dim) {
      isEmpty |= dimensions[dim].size == 0;
      values.sizes.at(dim) = dimensions[dim].size;
      values.box[dim] = dimensions[dim].box;
      if (dim > 0)
        values.strides[dim - 1] = dimensions[dim].strideBytes;
    }
    EncodedTensorMap encoded;
    if (!isEmpty)
      getGpu(Vendor::Nvidia, chosenGpu).encode(values, encoded);
    std::memcpy(map, &encoded, sizeof(encoded));
  }));
}
