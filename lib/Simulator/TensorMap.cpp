#include "TensorMap.h"

#include "Fault.h"

#include <bit>
#include <cstring>

using namespace mlir::tile;
using runtime::TensorMapValues;

namespace {
struct Encoding {
  static constexpr uint64_t kMagic = 0x70616d726f736e74;
  uint64_t magic = kMagic;
  TensorMapValues values;
};
static_assert(sizeof(Encoding) <= sizeof(runtime::EncodedTensorMap));
} // namespace

static void require(bool holds, const char *rule, uint64_t found) {
  if (!holds)
    sim::fault("invalid tensor map: {0}, but it is {1}", rule, found);
}

void sim::encodeTensorMap(const TensorMapValues &values, runtime::EncodedTensorMap &encoded) {
  unsigned element = values.elementBytes;
  unsigned span = values.swizzleBytes;
  require(std::has_single_bit(element) && element <= 8, "the element size must be 1, 2, 4 or 8",
          element);
  require(values.rank >= 1 && values.rank <= TensorMapValues::kMaxRank, "the rank must be 1 to 5",
          values.rank);
  require(values.address % 16 == 0, "the address must be a multiple of 16", values.address);
  require(span == 0 || span == 32 || span == 64 || span == 128,
          "the swizzle must be 0, 32, 64 or 128", span);
  for (int i = 0; i < values.rank; ++i) {
    require(values.sizes[i] >= 1 && values.sizes[i] <= uint64_t{1} << 32,
            "a size must be 1 to 2^32", values.sizes[i]);
    require(values.box[i] >= 1 && values.box[i] <= 256, "a side of the box must be 1 to 256",
            values.box[i]);
  }
  for (int i = 0; i + 1 < values.rank; ++i)
    require(values.strides[i] % 16 == 0 && values.strides[i] < uint64_t{1} << 40,
            "a stride must be a multiple of 16 below 2^40", values.strides[i]);
  unsigned rowBytes = values.box[0] * element;
  require(rowBytes % 16 == 0, "a row of the box must be a multiple of 16 bytes", rowBytes);
  require(!span || rowBytes <= span, "a row of the box must fit in the swizzle's bytes", rowBytes);

  Encoding encoding{.values = values};
  encoded = {};
  std::memcpy(encoded.bytes.data(), &encoding, sizeof encoding);
}

TensorMapValues sim::decodeTensorMap(const std::byte *encoded) {
  Encoding encoding;
  std::memcpy(&encoding, encoded, sizeof encoding);
  if (encoding.magic != Encoding::kMagic)
    fault("the operand does not point at an encoded tensor map");
  return encoding.values;
}
