#include "tile/Layout/AccessPlan.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

using namespace mlir::tile;
using llvm::ArrayRef;
using llvm::SmallVector;

namespace {

/// Divides a layout's register digits between one instruction and the sequence of instructions.
class Planner {
public:
  explicit Planner(const RegisterLayout &layout) : layout(layout) {
    int weight = 1;
    for (Factor bit : splitIntoBits(layout.registers)) {
      across.push_back({bit, weight});
      weight *= bit.size;
    }
  }

  /// Gives the instruction the first binary digit that `wanted` accepts.
  std::optional<Factor> take(llvm::function_ref<bool(Factor)> wanted) {
    auto *digit = llvm::find_if(across, [&](Digit d) { return d.bit.size == 2 && wanted(d.bit); });
    if (digit == across.end())
      return std::nullopt;
    within.push_back(*digit);
    across.erase(digit);
    return within.back().bit;
  }

  bool take(int dim, int step) {
    return take([&](Factor bit) { return bit == Factor{2, dim, step}; }).has_value();
  }

  AccessPlan finish(AccessPlan::Kind kind, int width, Factors lanes) const {
    AccessPlan plan{kind, width, {{}, std::move(lanes), layout.warps}};
    for (Digit digit : across)
      plan.addresses.registers.push_back(digit.bit);
    for (int first : enumerate(across, 0))
      plan.registers.push_back(enumerate(within, first));
    return plan;
  }

private:
  struct Digit {
    Factor bit;
    /// What the digit adds to the register number.
    int weight;
  };

  static SmallVector<int, 8> enumerate(ArrayRef<Digit> digits, int first) {
    SmallVector<int, 8> numbers{first};
    for (Digit digit : digits)
      for (size_t i = 0, period = numbers.size(); i < period * (digit.bit.size - 1); ++i)
        numbers.push_back(numbers[i] + digit.weight);
    return numbers;
  }

  const RegisterLayout &layout;
  SmallVector<Digit> within, across;
};

} // namespace

AccessPlan mlir::tile::planVectors(const RegisterLayout &layout, int contiguous, int maxWidth) {
  Planner planner(layout);
  int width = 1;
  while (width < maxWidth && planner.take(contiguous, width))
    width *= 2;
  return planner.finish(AccessPlan::Kind::Vector, width, layout.lanes);
}

/// In a matrix, four lanes hold a line of eight elements as pairs. Lanes 8i to 8i + 7 give the
/// addresses of matrix i's lines.
static std::optional<AccessPlan> planMatrices(const RegisterLayout &layout, int contiguous) {
  Factors lanes = splitIntoBits(layout.lanes);
  int along = lanes.front().dim;
  Planner planner(layout);
  if (lanes != splitIntoBits({{4, along, 2}, {8, 1 - along, 1}}) || !planner.take(along, 1))
    return std::nullopt;
  Factors addressing{{8, 1 - contiguous, 1}};
  for (int i = 0; i < 2; ++i)
    if (std::optional<Factor> matrix = planner.take([](Factor) { return true; }))
      addressing.push_back(*matrix);
  addressing.push_back({32 / count(addressing), kRow, 0});
  return planner.finish(along == contiguous ? AccessPlan::Kind::Matrix
                                            : AccessPlan::Kind::TransposedMatrix,
                        8, addressing);
}

/// Element j of lane i comes from the four elements that lane 4j + i / 4 addresses.
static std::optional<AccessPlan> planTransposedBlocks(const RegisterLayout &layout,
                                                      int contiguous) {
  Factors lanes = splitIntoBits(layout.lanes);
  Planner planner(layout);
  int outer = 1 - contiguous;
  if (ArrayRef(lanes).take_front(4) != ArrayRef(splitIntoBits({{16, contiguous, 1}})) ||
      !planner.take(outer, 1) || !planner.take(outer, 2))
    return std::nullopt;
  Factors addressing{{4, contiguous, 4}, {4, outer, 1}};
  llvm::append_range(addressing, llvm::drop_begin(lanes, 4));
  return planner.finish(AccessPlan::Kind::TransposedBlock, 4, addressing);
}

AccessPlan mlir::tile::planSharedAccess(const SharedAccess &access, const SharedTile &tile,
                                        const SharedMemoryModel &model) {
  int contiguous = tile.layout.contiguous, widest = tile.widestAccess();
  bool reads = access.direction == Direction::Read;
  if (!access.width && tile.elementBytes == 2) {
    std::optional<AccessPlan> plan;
    if ((reads ? model.readsMatrices : model.writesMatrices) && widest >= 8)
      plan = planMatrices(access.layout, contiguous);
    else if (reads && model.readsTransposed && widest >= 4)
      plan = planTransposedBlocks(access.layout, contiguous);
    if (plan)
      return *plan;
  }
  return planVectors(access.layout, contiguous, std::min(widest, access.width.value_or(widest)));
}

BankCost &BankCost::operator+=(const BankCost &other) {
  cycles += other.cycles;
  conflicts += other.conflicts;
  instructions += other.instructions;
  return *this;
}

int BankPhases::phaseOf(int lane) const {
  int phase = 0;
  for (int mask : llvm::reverse(laneMasks))
    phase = 2 * phase + llvm::popcount<unsigned>(lane & mask) % 2;
  return phase;
}

BankCost BankRequest::cost() const {
  // An aligned vector covers a whole group of banks, so the group's first bank stands for it.
  int unitBytes = std::max(bytes, kBankBytes), groups = phases.banks * kBankBytes / unitBytes;
  // The distinct units that wait at each group in each phase are a list through their lanes.
  constexpr int kMostPhases = 8, kMostBanks = 64, kMostLanes = 64;
  std::array<int, size_t{kMostPhases} * kMostBanks> heads{};
  SmallVector<int, kMostLanes> next(offsets.size());
  std::array<int, kMostPhases> longestQueue{};
  for (int lane = 0, lanes = static_cast<int>(offsets.size()); lane < lanes; ++lane) {
    int phase = phases.phaseOf(lane), unit = offsets[lane] / unitBytes, queue = 1;
    int &head = heads[phase * groups + unit % groups];
    int other = head;
    for (; other != 0 && offsets[other - 1] / unitBytes != unit; other = next[other - 1])
      ++queue;
    if (other != 0)
      continue;
    next[lane] = std::exchange(head, lane + 1);
    longestQueue[phase] = std::max(longestQueue[phase], queue);
  }
  BankCost total{0, 0, 1};
  for (int cycles : longestQueue)
    total += {cycles, std::max(cycles - 1, 0), 0};
  return total;
}

namespace {

/// The instructions that all warps issue for an access.
class Requests {
public:
  Requests(const SharedAccess &access, const SharedTile &tile, const SharedMemoryModel &model)
      : tile(tile) {
    AccessPlan plan = planSharedAccess(access, tile, model);
    request.bytes = plan.width * tile.elementBytes;
    request.phases =
        (access.direction == Direction::Read ? model.reads : model.writes)[request.bytes / 8];
    bool matrices =
        plan.kind == AccessPlan::Kind::Matrix || plan.kind == AccessPlan::Kind::TransposedMatrix;
    lanes.resize(matrices ? 4 * plan.registers.front().size() : count(plan.addresses.lanes));
    for (auto [lane, point] : llvm::enumerate(lanes))
      point = locate(plan.addresses.lanes, static_cast<int>(lane));
    request.offsets.resize(lanes.size());

    issues = plan.addresses.registers;
    llvm::append_range(issues, plan.addresses.warps);
    if (const std::optional<Point> &repeat = access.repeat)
      for (int dim : {kRow, kColumn})
        issues.push_back({tile.shape[dim] / (*repeat)[dim], dim, (*repeat)[dim]});
  }

  int size() const { return count(issues); }

  /// Valid until the next call.
  const BankRequest &at(int issue) {
    Point origin = locate(issues, issue);
    for (size_t lane = 0; lane < lanes.size(); ++lane)
      request.offsets[lane] = tile.offset(origin + lanes[lane]);
    return request;
  }

private:
  const SharedTile &tile;
  SmallVector<Point, 64> lanes;
  Factors issues;
  BankRequest request;
};

} // namespace

BankRequest mlir::tile::worstRequest(const SharedAccess &access, const SharedTile &tile,
                                     const SharedMemoryModel &model) {
  Requests requests(access, tile, model);
  BankRequest worst = requests.at(0);
  for (int issue = 1; issue < requests.size(); ++issue)
    if (const BankRequest &request = requests.at(issue);
        request.cost().cycles > worst.cost().cycles)
      worst = request;
  return worst;
}

BankCost mlir::tile::countBankCycles(const SharedAccess &access, const SharedTile &tile,
                                     const SharedMemoryModel &model, bool sampled) {
  Requests requests(access, tile, model);
  int total = requests.size(), counted = sampled ? 2 - total % 2 : total;
  BankCost cost;
  for (int issue = 0; issue < counted; ++issue)
    cost += requests.at(sampled ? issue * (total - 1) : issue).cost();
  int scale = total / counted;
  return {cost.cycles * scale, cost.conflicts * scale, cost.instructions * scale};
}
