#include "GlobalMemory.h"

#include "Fault.h"

using namespace mlir::tile::sim;
using mlir::tile::runtime::DeviceAddress;

static constexpr uint64_t kSpacing = uint64_t{1} << 37;
static constexpr uint64_t kMaxBytes = kSpacing / 4;
static constexpr uint64_t kMaxAllocations = kSharedWindow / kSpacing;

/// An allocation starts in the middle of its range, aligned no better than drivers promise.
static DeviceAddress baseOf(uint64_t index) {
  return kGlobalWindow + index * kSpacing + kSpacing / 2 + 256;
}

static uint64_t indexOf(DeviceAddress address) { return (address - kGlobalWindow) / kSpacing; }

DeviceAddress GlobalMemory::allocate(size_t bytes) {
  if (bytes > kMaxBytes)
    fault("the simulator allocates at most {0} bytes at once, but {1} are needed", kMaxBytes,
          bytes);
  if (allocations.size() == kMaxAllocations)
    fault("one simulator makes at most {0} allocations", kMaxAllocations);
  try {
    allocations.emplace_back(std::in_place, bytes, kPoison);
  } catch (const std::bad_alloc &) {
    fault("the host has no room for {0} bytes of simulated memory", bytes);
  }
  return baseOf(allocations.size() - 1);
}

void GlobalMemory::free(DeviceAddress address) {
  uint64_t index = indexOf(address);
  if (index >= allocations.size() || address != baseOf(index) || !allocations[index])
    fault("cannot free address {0:x}, which is not the start of a live allocation", address);
  allocations[index].reset();
}

std::byte *GlobalMemory::resolve(DeviceAddress address, size_t size) {
  uint64_t index = indexOf(address);
  if (index >= allocations.size())
    fault("out-of-bounds global access: address {0:x} is in no allocation", address);
  auto &bytes = allocations[index];
  if (!bytes)
    fault("out-of-bounds global access: address {0:x} is in a freed allocation", address);
  uint64_t offset = address - baseOf(index);
  if (offset > bytes->size() || size > bytes->size() - offset)
    fault("out-of-bounds global access: {0} bytes at address {1:x}, which is offset {2} of an "
          "allocation of {3} bytes",
          size, address, static_cast<int64_t>(offset), bytes->size());
  return bytes->data() + offset;
}
