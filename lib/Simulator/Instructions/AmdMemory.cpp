// AMD's buffer accesses, direct loads to LDS and transposed reads.

#include "Instructions/Instructions.h"
#include "Step.h"

using namespace mlir::tile::sim;
using Kind = Access::Kind;

/// The wave's queue, whose groups are its vector memory instructions.
static CopyQueue &queueOf(Step &step) { return step.block.copies[step.warp.lanes[0].thread]; }

/// Operands: base, stride, size and flags.
static void makeBuffer(Step &step) {
  std::vector<BufferResource> &buffers = step.cluster.buffers;
  step.map([&](Lane &lane) -> uint64_t {
    if (lane.integer(1) != 0)
      fault("the simulator knows only buffers of stride zero, not {0}", lane.integer(1));
    if ((lane.integer(3) >> 15 & 15) == 0)
      fault("the flags {0:x} name no data format, which disables the buffer", lane.integer(3));
    if (lane.integer(2) > UINT32_MAX)
      fault("a buffer's size has 32 bits, but it is {0}", lane.integer(2));
    BufferResource buffer{lane.integer(0), static_cast<uint32_t>(lane.integer(2))};
    if (buffers.empty() || buffers.back() != buffer)
      buffers.push_back(buffer);
    return buffers.size() - 1;
  });
}

/// The bytes of an access that pass the range check. It looks at each dword by itself, and leaves
/// out the scalar offset.
static std::span<std::byte> bytesInRange(Step &step, uint64_t resource, uint32_t offset,
                                         uint32_t scalarOffset, uint32_t size) {
  if (resource >= step.cluster.buffers.size())
    fault("the resource does not come from make.buffer.rsrc");
  const BufferResource &buffer = step.cluster.buffers[resource];
  uint32_t unit = std::min(size, 4U);
  uint32_t valid = offset < buffer.size ? std::min(size, (buffer.size - offset) / unit * unit) : 0;
  if (!valid)
    return {};
  return {step.unshared(buffer.base + offset + scalarOffset, valid, unit), valid};
}

/// Operands: resource, offset and scalar offset.
static void loadFromBuffer(Step &step) {
  uint32_t size = step.site.result.size;
  step.forEachLane([&](Lane &lane) {
    auto bytes = bytesInRange(step, lane.integer(0), lane.integer(1), lane.integer(2), size);
    std::fill(std::ranges::copy(bytes, lane.result()).out, lane.result() + size, std::byte{0});
  });
  ++queueOf(step).loadGroups;
}

/// Operands: value, resource, offset and scalar offset.
static void storeToBuffer(Step &step) {
  uint32_t size = step.site.operands[0].size;
  step.forEachLane([&](Lane &lane) {
    auto bytes = bytesInRange(step, lane.integer(1), lane.integer(2), lane.integer(3), size);
    std::copy_n(lane.operand(0), bytes.size(), bytes.begin());
  });
  ++queueOf(step).loadGroups;
}

/// Operands: resource, LDS base, size, offset, scalar offset and constant offset; or global
/// address, LDS base, size and constant offset. The constant offset moves both ends. Lanes write
/// next to each other from the first active lane's base.
template <bool fromBuffer>
static void loadToLds(Step &step) {
  auto size = static_cast<uint32_t>(step.uniform(2));
  if (size != 4 && (size != 16 || step.grid.chip.generation < 950))
    fault("expected a size of 4 bytes, or 16 from gfx950 on, but found {0}", size);
  auto constantOffset = step.first().get<int32_t>(fromBuffer ? 5 : 3);
  uint64_t base = step.first().integer(1) + constantOffset;
  CopyQueue &queue = queueOf(step);
  LaneAddresses offsets;
  step.forEachLane([&](Lane &lane) {
    std::span<std::byte> source =
        fromBuffer ? bytesInRange(step, lane.integer(0), lane.integer(3) + constantOffset,
                                  lane.integer(4), size)
                   : std::span(step.unshared(lane.integer(0) + constantOffset, size, 4), size);
    SharedRange range = step.shared(base + uint64_t{size} * lane.index, size, 4);
    queue.loads.push_back(
        step.startCopy(range, source.data(), source.size(), step.access(Kind::Write)));
    queue.loads.back().group = queue.loadGroups;
    offsets[lane.index] = range.offset;
  });
  ++queue.loadGroups;
  step.countBanks("load.to.lds", true, size, step.lanes, offsets);
}

static void waitForCounters(Step &step) {
  uint64_t bits = step.uniform(0);
  uint32_t vmcnt = (bits & 15) | (bits >> 14 & 3) << 4;
  queueOf(step).landLoads(vmcnt, step.warp.agent, step.warp.now);
}

/// Each lane addresses n elements in 8 bytes. In each 16 lanes, element j of lane i is element
/// i % n of those that lane (16 j + i) / n addresses.
template <int elementBytes>
static void readTransposed(Step &step) {
  constexpr ptrdiff_t n = 8 / elementBytes;
  std::array<const std::byte *, kMaxLanes> rows{};
  LaneAddresses offsets;
  step.forEachLane([&](Lane &lane) {
    SharedRange range = step.shared(lane.integer(0), 8, 8);
    step.touch(range, step.access(Kind::Read));
    rows[lane.index] = range.data();
    offsets[lane.index] = range.offset;
  });
  step.countBanks("ds.read.tr", false, 8, step.lanes, offsets);
  step.forEachLane([&](Lane &lane) {
    ptrdiff_t i = lane.index % 16;
    for (ptrdiff_t j = 0; j < n; ++j)
      std::memcpy(lane.result() + j * elementBytes,
                  rows[lane.index - i + (16 * j + i) / n] + i % n * elementBytes, elementBytes);
  });
}

InstructionTable mlir::tile::sim::amdMemoryInstructions() {
  static constexpr Instruction kTable[] = {
      {"make.buffer.rsrc.p8.*", makeBuffer},
      {"raw.ptr.buffer.load.lds", loadToLds<true>},
      {"raw.ptr.buffer.load.{v,i,f,bf}[0-9]*", loadFromBuffer},
      {"raw.ptr.buffer.store.{v,i,f,bf}[0-9]*", storeToBuffer},
      {"{load.to.lds.p1,global.load.lds}", loadToLds<false>},
      {"s.waitcnt", waitForCounters},
      {"ds.read.tr16.b64.*", readTransposed<2>, Convergence::Warp, 950},
      {"ds.read.tr8.b64.*", readTransposed<1>, Convergence::Warp, 950},
  };
  return kTable;
}
