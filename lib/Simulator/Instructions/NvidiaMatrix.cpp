// NVIDIA's tensor-core instructions, with the fragment layouts of the PTX manual.

#include "Instructions/Instructions.h"
#include "Instructions/Numbers.h"
#include "Step.h"
#include "TensorMap.h"

using namespace mlir::tile::sim;
using Kind = Access::Kind;

static constexpr int kRowBytes = 16;

/// ldmatrix and stmatrix. Lane 8m + r gives the address of row r of matrix m. Register m of lane l
/// holds columns 2 (l % 4) and the next of row l / 4, or of the transposed matrix.
template <bool isStore>
static void moveMatrices(Step &step) {
  int count = step.site.has("x4") ? 4 : step.site.has("x2") ? 2 : 1;
  bool transposes = step.site.has("trans");
  // The instruction makes the warp converge.
  step.warp.synchronizeLanes();
  std::array<std::byte *, 32> rows{};
  LaneAddresses offsets;
  step.forEachLane([&](Lane &lane) {
    if (lane.index >= 8 * count)
      return;
    SharedRange range = step.shared(lane.integer(0), kRowBytes, kRowBytes);
    step.touch(range, step.warpAccess(isStore ? Kind::Write : Kind::Read));
    rows[lane.index] = range.data();
    offsets[lane.index] = range.offset;
  });
  step.countBanks(isStore ? "stmatrix" : "ldmatrix", isStore, kRowBytes, laneBit(8 * count) - 1,
                  offsets);

  step.forEachLane([&](Lane &lane) {
    for (ptrdiff_t element = 0; element < ptrdiff_t{2} * count; ++element) {
      ptrdiff_t row = lane.index / 4;
      ptrdiff_t column = lane.index % 4 * 2 + element % 2;
      if (transposes)
        std::swap(row, column);
      std::byte *place = rows[element / 2 * 8 + row] + 2 * column;
      if constexpr (isStore)
        std::memcpy(place, lane.operand(1) + 2 * element, 2);
      else
        std::memcpy(lane.result() + 2 * element, place, 2);
    }
  });
}

/// The formats of A and B. An intrinsic names one for both, or none for f16.
static std::pair<const Format &, const Format &> operandFormats(const Site &site) {
  const Format *a = nullptr;
  const Format *b = nullptr;
  for (const std::string &word : site.words)
    if (const Format *format = Format::find(word))
      (a ? b : a) = format;
  a = a ? a : Format::find("f16");
  return {*a, b ? *b : *a};
}

/// Reads four registers into the 16 rows of A that start at `firstRow`.
static void readFragmentOfA(Matrix &a, int firstRow, const Lane &lane, const std::byte *registers,
                            const Format &format) {
  int packed = 4 / format.bytes;
  for (int reg = 0; reg < 4; ++reg)
    for (int i = 0; i < packed; ++i)
      a(firstRow + lane.index / 4 + reg % 2 * 8, (reg / 2 * 4 + lane.index % 4) * packed + i) =
          format.decode(registers, reg * packed + i);
}

/// The accumulator that is register `reg` of a lane, in the 16 rows that start at `firstRow`.
static float &accumulator(Matrix &d, int firstRow, const Lane &lane, int reg) {
  return d(firstRow + lane.index / 4 + reg / 2 % 2 * 8, reg / 4 * 8 + lane.index % 4 * 2 + reg % 2);
}

/// Operands: four registers of A, two of B, four of C.
static void multiplyInWarp(Step &step) {
  if (step.site.operands.size() != 10)
    fault("expected 10 operands, but found {0}", step.site.operands.size());
  auto [formatA, formatB] = operandFormats(step.site);
  int packed = 4 / formatA.bytes;
  int k = 8 * packed;
  Matrix a(16, k), b(k, 8), d(16, 8);
  for (const Lane &lane : step.warp.lanes) {
    readFragmentOfA(a, 0, lane, lane.operand(0), formatA);
    for (int reg = 0; reg < 2; ++reg)
      for (int i = 0; i < packed; ++i)
        b((reg * 4 + lane.index % 4) * packed + i, lane.index / 4) =
            formatB.decode(lane.operand(4), reg * packed + i);
    for (int reg = 0; reg < 4; ++reg)
      accumulator(d, 0, lane, reg) = lane.get<float>(6 + reg);
  }
  d.addProduct(a, b);
  for (Lane &lane : step.warp.lanes)
    for (int reg = 0; reg < 4; ++reg)
      lane.set(accumulator(d, 0, lane, reg), reg * sizeof(float));
  step.countProduct("mma", 16, 8, k, formatA.name);
}

namespace {

/// How a wgmma operand lies in shared memory. It is made of core matrices: 8 rows of 16 bytes.
struct Descriptor {
  explicit Descriptor(uint64_t bits)
      : start(field(bits, 0)), leading(field(bits, 16)), stride(field(bits, 32)),
        swizzleBytes(bits >> 62 ? 256 >> (bits >> 62) : 0) {
    if (bits >> 49 & 7)
      fault("the simulator does not know a descriptor's base offset, which is {0}", bits >> 49 & 7);
  }

  /// The address of 16-byte chunk number `chunk` in row `row`. Rows run along K, or along M or N
  /// when the operand is transposed.
  uint32_t address(uint32_t row, uint32_t chunk, bool isTransposed) const {
    uint32_t chunksInRow = std::max(swizzleBytes / kRowBytes, 1U);
    bool swaps = isTransposed && !swizzleBytes;
    uint32_t offset = row / 8 * (swaps ? leading : stride) +
                      chunk / chunksInRow * (swaps ? stride : leading) +
                      (row % 8 * chunksInRow + chunk % chunksInRow) * kRowBytes;
    return swizzle(start + offset, swizzleBytes);
  }

  static uint32_t field(uint64_t bits, int shift) { return (bits >> shift & 0x3fff) << 4; }

  uint32_t start;
  uint32_t leading;
  uint32_t stride;
  uint32_t swizzleBytes;
};

/// One wgmma. Operands: the accumulators, A (a descriptor or four registers), B's descriptor,
/// whether to accumulate, the signs of A and B, and for 16-bit types whether A (if it is in shared
/// memory) and B are transposed.
class WarpgroupProduct {
public:
  explicit WarpgroupProduct(Step &step);
  void execute();

private:
  uint64_t uniform(size_t operand) const;
  /// Calls `store(mn, k, value)` for each element of an operand that has `extent` rows or columns.
  template <typename Store>
  void readOperand(size_t operand, int extent, const Format &format, bool isTransposed,
                   Store store);

  Step &step;
  std::span<Lane> lanes;
  /// What all four warps know.
  Knowledge common;
};

} // namespace

WarpgroupProduct::WarpgroupProduct(Step &step) : step(step), common(step.warp.knowledge) {
  size_t group = step.warp.index / kWarpgroupWarps;
  lanes = std::span(step.block.lanes).subspan(group * kWarpgroupThreads, kWarpgroupThreads);
  for (Warp &warp : std::span(step.block.warps).subspan(group * kWarpgroupWarps, kWarpgroupWarps)) {
    if (!warp.hasFencedWgmma)
      fault("a wgmma.fence must come before a warp's first wgmma");
    common.finished.meet(warp.knowledge.finished);
    common.fenced.meet(warp.knowledge.fenced);
  }
}

uint64_t WarpgroupProduct::uniform(size_t operand) const {
  uint64_t value = lanes[0].integer(operand);
  for (const Lane &lane : lanes)
    if (lane.integer(operand) != value)
      fault("operand {0} must be the same in the whole warpgroup, but is {1:x} in thread {2} and "
            "{3:x} in thread {4}",
            operand, value, lanes[0].thread, lane.integer(operand), lane.thread);
  return value;
}

template <typename Store>
void WarpgroupProduct::readOperand(size_t operand, int extent, const Format &format,
                                   bool isTransposed, Store store) {
  Descriptor descriptor(uniform(operand));
  // The reads last until a wait_group tells a warp that the warpgroup's count has come this far.
  Access access = step.access(Kind::Read);
  access.agent = step.warpgroup().agent;
  access.time = step.warpgroup().wgmmas;
  access.lane = Access::kSeveralLanes;
  access.asyncProxy = true;

  SharedMemory &memory = step.block.shared;
  int packed = kRowBytes / format.bytes;
  int k = 2 * packed;
  for (int row = 0; row < (isTransposed ? k : extent); ++row) {
    for (int chunk = 0; chunk * packed < (isTransposed ? extent : k); ++chunk) {
      uint32_t offset = descriptor.address(row, chunk, isTransposed) - kSharedBase;
      memory.checkBounds(offset, kRowBytes);
      memory.checkOrder(offset, kRowBytes, access, common);
      memory.record(offset, kRowBytes, access);
      for (int i = 0; i < packed; ++i) {
        int along = chunk * packed + i;
        store(isTransposed ? along : row, isTransposed ? row : along,
              format.decode(memory.at(offset), i));
      }
    }
  }
}

void WarpgroupProduct::execute() {
  const Site &site = step.site;
  auto [formatA, formatB] = operandFormats(site);
  int k = 2 * kRowBytes / formatA.bytes;
  int n = 0;
  llvm::StringRef shape = site.words[5];
  if (!shape.consume_front("m64n") || shape.consumeInteger(10, n) || n < 8 || n > 256 || n % 8)
    fault("N must be a multiple of 8 up to 256, but the shape is {0}", site.words[5]);
  int registers = n / 2;
  bool isASharedMemory =
      site.operands.size() > size_t(registers) && site.operands[registers].size == 8;
  size_t operandB = registers + (isASharedMemory ? 1 : 4);
  bool canTranspose = formatA.bytes == 2;
  size_t expected = operandB + 4 + (canTranspose ? 1 + isASharedMemory : 0);
  if (site.operands.size() != expected)
    fault("expected {0} operands, but found {1}", expected, site.operands.size());

  ++step.warpgroup().wgmmas;
  Matrix a(64, k), b(k, n), d(64, n);
  auto firstRowOf = [](const Lane &lane) { return lane.thread % kWarpgroupThreads / 32 * 16; };
  if (isASharedMemory)
    readOperand(registers, 64, formatA, canTranspose && uniform(operandB + 4),
                [&](int row, int column, float value) { a(row, column) = value; });
  else
    for (const Lane &lane : lanes)
      readFragmentOfA(a, firstRowOf(lane), lane, lane.operand(registers), formatA);
  float sign = uniform(operandB + 2) == uniform(operandB + 3) ? 1 : -1;
  readOperand(operandB, n, formatB, canTranspose && uniform(expected - 1),
              [&](int column, int row, float value) { b(row, column) = sign * value; });

  if (uniform(operandB + 1))
    for (const Lane &lane : lanes)
      for (int reg = 0; reg < registers; ++reg)
        accumulator(d, firstRowOf(lane), lane, reg) = lane.get<float>(reg);
  d.addProduct(a, b);
  for (Lane &lane : lanes)
    for (int reg = 0; reg < registers; ++reg)
      lane.set(accumulator(d, firstRowOf(lane), lane, reg), reg * sizeof(float));
  step.countProduct("wgmma", 64, n, k, formatA.name);
}

static void multiplyInWarpgroup(Step &step) { WarpgroupProduct(step).execute(); }

static void commitProducts(Step &step) { step.warp.wgmmaGroups.push_back(step.warpgroup().wgmmas); }

static void waitForProducts(Step &step) {
  std::vector<Time> &groups = step.warp.wgmmaGroups;
  for (uint64_t pending = step.uniform(0); groups.size() > pending; groups.erase(groups.begin()))
    step.warp.knowledge.finished.raise(step.warpgroup().agent, groups.front());
}

InstructionTable mlir::tile::sim::nvidiaMatrixInstructions() {
  using enum Convergence;
  static constexpr Instruction kTable[] = {
      {"ldmatrix.sync.aligned*.m8n8.*b16*", moveMatrices<false>, Warp},
      {"stmatrix.sync.aligned*.m8n8.*b16*", moveMatrices<true>, Warp, 90},
      {"mma.m16n8k16.row.col.{f32.f32,bf16}", multiplyInWarp, Warp},
      {"mma.sync.aligned.m16n8k16.row.col.f32.{f16.f16,bf16.bf16}.f32", multiplyInWarp, Warp},
      {"mma{,.sync.aligned}.m16n8k32.row.col.f32.{e4m3,e5m2}.{e4m3,e5m2}.f32", multiplyInWarp, Warp,
       89},
      {"wgmma.mma.async.sync.aligned.m64n*k16.f32.{f16.f16,bf16.bf16}", multiplyInWarpgroup,
       Warpgroup, 90},
      {"wgmma.mma.async.sync.aligned.m64n*k32.f32.{e4m3,e5m2}.{e4m3,e5m2}", multiplyInWarpgroup,
       Warpgroup, 90},
      {"wgmma.fence.sync.aligned", [](Step &step) { step.warp.hasFencedWgmma = true; }, Warp, 90},
      {"wgmma.commit.group.sync.aligned", commitProducts, Warp, 90},
      {"wgmma.wait.group.sync.aligned", waitForProducts, Warp, 90},
  };
  return kTable;
}
