#include "SharedMemory.h"

#include "Fault.h"
#include "GlobalMemory.h"

using namespace mlir::tile::sim;
using Kind = Access::Kind;

static constexpr uint32_t kGranuleBytes = 16;

/// Calls `visit` with the index of each granule that the range touches, and a mask of its bytes.
template <typename Visit>
static void forEachGranule(uint32_t offset, uint32_t size, Visit visit) {
  for (uint32_t end = offset + size; offset < end;) {
    uint32_t start = offset % kGranuleBytes;
    uint32_t count = std::min(kGranuleBytes - start, end - offset);
    visit(offset / kGranuleBytes, static_cast<uint16_t>(((1U << count) - 1) << start));
    offset += count;
  }
}

static bool overwrites(Kind kind) { return kind == Kind::Write || kind == Kind::BarrierInit; }

static bool inProgramOrder(const Access &earlier, const Access &later) {
  return earlier.agent == later.agent && earlier.lane == later.lane &&
         earlier.lane != Access::kSeveralLanes && earlier.time != kInFlight;
}

static std::string describe(const Access &access) {
  return llvm::formatv("the {0} by thread {1} of the block of rank {2} in {3}",
                       access.kind == Kind::Read ? "read" : "write", access.thread,
                       unsigned{access.rank}, access.site->describe());
}

SharedMemory::SharedMemory(size_t size)
    : data(size, kPoison), granules((size + kGranuleBytes - 1) / kGranuleBytes) {}

void SharedMemory::checkBounds(uint32_t offset, uint32_t size) const {
  if (offset > data.size() || size > data.size() - offset)
    fault("out-of-bounds shared access: {0} bytes at offset {1}, but the block has {2} bytes", size,
          static_cast<int32_t>(offset), data.size());
}

void SharedMemory::checkOrder(uint32_t offset, uint32_t size, const Access &access,
                              const Knowledge &knowledge, bool unchanged) const {
  forEachGranule(offset, size, [&](uint32_t index, uint16_t bytes) {
    for (const Access &earlier : granules[index]) {
      if (!(earlier.bytes & bytes) || (earlier.kind == access.kind && !overwrites(access.kind)))
        continue;
      if (earlier.time == kInFlight)
        fault("shared-memory race at offset {0}: {1} is still in flight", offset,
              describe(earlier));
      bool isHarmless = unchanged && earlier.kind == Kind::Write && !earlier.asyncProxy;
      if (earlier.time > knowledge.finished[earlier.agent] && !inProgramOrder(earlier, access) &&
          !isHarmless)
        fault("shared-memory race at offset {0}: nothing orders this {1} after {2}", offset,
              access.kind == Kind::Read ? "read" : "write", describe(earlier));
      if (access.asyncProxy && !earlier.asyncProxy && earlier.kind != Kind::Read &&
          earlier.time > knowledge.fenced[earlier.agent])
        fault("shared-memory race at offset {0}: no fence.proxy.async follows {1}", offset,
              describe(earlier));
    }
  });
}

void SharedMemory::record(uint32_t offset, uint32_t size, const Access &access) {
  forEachGranule(offset, size, [&](uint32_t index, uint16_t bytes) {
    auto &records = granules[index];
    Access latest = access;
    latest.bytes = bytes;
    auto isRepeat = [&](const Access &earlier) {
      return earlier.kind == access.kind && earlier.agent == access.agent;
    };
    // One record stands for all the lanes of a broadcast.
    for (const Access &earlier : records)
      if (!overwrites(access.kind) && isRepeat(earlier) && earlier.bytes == bytes &&
          earlier.time == access.time && earlier.lane != access.lane)
        latest.lane = Access::kSeveralLanes;
    size_t kept = 0;
    for (Access &earlier : records) {
      bool coversLane = earlier.lane == latest.lane || latest.lane == Access::kSeveralLanes;
      if (overwrites(access.kind) || (isRepeat(earlier) && coversLane))
        earlier.bytes &= ~bytes;
      if (earlier.bytes)
        records[kept++] = earlier;
    }
    records.truncate(kept);
    records.push_back(latest);
  });
}

bool SharedMemory::holdsBarrier(uint32_t offset) const {
  unsigned bytes = 0xffU << offset % kGranuleBytes;
  return std::ranges::any_of(granules[offset / kGranuleBytes], [&](const Access &access) {
    return access.kind == Kind::BarrierInit && access.bytes == bytes;
  });
}
