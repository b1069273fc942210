// Properties of the layout library, over seeded random layouts.

#include "tile/Layout/LayoutSearch.h"
#include "tile/Target/Target.h"

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <random>
#include <set>

using namespace mlir::tile;

namespace {

constexpr int kTrials = 100;

class Layouts : public testing::Test {
protected:
  int pick(std::initializer_list<int> choices) {
    return choices.begin()[engine() % choices.size()];
  }

  /// Deals digits that tile a shape to the registers, lanes and warps, in any order.
  RegisterLayout registerLayout() {
    RegisterLayout layout;
    Point covered{1, 1};
    for (int digit = 0; digit < 6; ++digit) {
      int dim = pick({kRow, kColumn}), size = pick({1, 2, 2, 3, 4});
      Factors &owner =
          *std::array{&layout.registers, &layout.lanes, &layout.warps}[pick({0, 0, 1, 2})];
      owner.insert(owner.begin() + engine() % (owner.size() + 1), {size, dim, covered[dim]});
      covered[dim] *= size;
    }
    return layout;
  }

  SharedTile sharedTile() {
    for (;;) {
      SharedTile tile{{pick({8, 16, 24}), pick({8, 32, 48, 64})}, pick({1, 2, 4})};
      tile.layout = {pick({kRow, kColumn}), pick({0, 0, 8, 16})};
      for (int masks = pick({0, 2, 4}); masks > 0; --masks)
        tile.layout.swizzle.push_back(pick({0, 2, 4, 8, 16, 48, 64, 128, 192}));
      if (pick({0, 1})) {
        tile.layout.padBytes = pick({2, 4, 16});
        tile.layout.padEvery = pick({6, 64, 128});
      }
      if (tile.isValid())
        return tile;
    }
  }

  std::mt19937 engine{1}; // NOLINT(*-random-generator-seed, cert-msc*)
};

} // namespace

/// The element in each register of each thread.
static std::vector<Point> elementsOf(const RegisterLayout &layout) {
  std::vector<Point> elements;
  for (int warp = 0; warp < count(layout.warps); ++warp)
    for (int lane = 0; lane < count(layout.lanes); ++lane)
      for (int reg = 0; reg < count(layout.registers); ++reg)
        elements.push_back(layout.locate(reg, lane, warp));
  return elements;
}

static std::vector<Point> elementsOf(Point shape) {
  return elementsOf({{{shape[kColumn], kColumn, 1}, {shape[kRow], kRow, 1}}});
}

static std::set<Point> distinct(const std::vector<Point> &points) {
  return {points.begin(), points.end()};
}

static Point along(int dim, int distance) {
  return dim == kRow ? Point{distance, 0} : Point{0, distance};
}

TEST_F(Layouts, RegistersHoldEachElementOnce) {
  for (int trial = 0; trial < kTrials; ++trial) {
    RegisterLayout layout = registerLayout();
    std::vector<Point> elements = elementsOf(layout);
    std::ranges::sort(elements);
    ASSERT_EQ(elements, elementsOf(layout.shape().value_or(Point{})));
  }
}

TEST_F(Layouts, GapsAndOverlapsHaveNoShape) {
  EXPECT_FALSE((RegisterLayout{{{2, kRow, 1}}, {{2, kRow, 4}}}).shape());
  EXPECT_FALSE((RegisterLayout{{{4, kRow, 1}}, {{2, kRow, 2}}}).shape());
  EXPECT_EQ((RegisterLayout{{{4, kRow, 1}}, {{2, kRow, 0}}}).shape(), (Point{4, 1}));
}

TEST_F(Layouts, SimplifyingKeepsTheMappingAndIsCanonical) {
  for (int trial = 0; trial < kTrials; ++trial) {
    RegisterLayout layout = registerLayout();
    RegisterLayout bits{splitIntoBits(layout.registers), splitIntoBits(layout.lanes),
                        splitIntoBits(layout.warps)};
    ASSERT_EQ(elementsOf(layout.simplified()), elementsOf(layout));
    ASSERT_EQ(bits.simplified(), layout.simplified());
  }
}

TEST_F(Layouts, TransposingExchangesRowsAndColumns) {
  for (int trial = 0; trial < kTrials; ++trial) {
    RegisterLayout layout = registerLayout();
    std::vector<Point> expected = elementsOf(layout);
    for (Point &point : expected)
      std::swap(point[kRow], point[kColumn]);
    ASSERT_EQ(elementsOf(layout.transposed()), expected);
  }
}

TEST_F(Layouts, EachThreadHoldsItsPartOfEveryBand) {
  int properBands = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    RegisterLayout layout = registerLayout();
    int height = layout.shape().value_or(Point{})[kRow];
    std::set<Point> own = distinct(elementsOf({layout.registers}));
    for (int rows = 1; rows < height; ++rows) {
      std::optional<RegisterLayout> band = layout.band(rows);
      if (!band)
        continue;
      ++properBands;
      ASSERT_EQ(elementsOf({{}, band->lanes, band->warps}),
                elementsOf({{}, layout.lanes, layout.warps}));
      for (int first = 0; first < height; first += rows)
        for (Point point : elementsOf({band->registers}))
          ASSERT_TRUE(own.contains(point + along(kRow, first))) << rows << " rows of " << height;
    }
  }
  EXPECT_GT(properBands, kTrials / 4);
}

TEST_F(Layouts, CopiesCoverAnyTileWithAnyCrew) {
  for (int trial = 0; trial < kTrials; ++trial) {
    Point shape{pick({1, 8, 20, 96}), pick({1, 16, 28, 208})};
    Crew crew{pick({32, 64}), pick({1, 3, 4, 8})};
    int contiguous = pick({kRow, kColumn}), width = pick({1, 2, 8});
    for (const RegisterLayout &layout : {coalescedLayout(shape, contiguous, width, crew),
                                         transposingLayout(shape, contiguous, width, 2, crew)}) {
      ASSERT_EQ(layout.shape(), shape);
      ASSERT_EQ(count(layout.lanes), crew.lanes);
      ASSERT_EQ(count(layout.warps), crew.warps);
      ASSERT_EQ(planVectors(layout, contiguous, width).width, std::gcd(width, shape[contiguous]));
    }
  }
}

TEST_F(Layouts, ATransposingCopyIsWideInBothOrders) {
  RegisterLayout layout = transposingLayout({64, 128}, kColumn, 8, 2, {64, 4});
  EXPECT_EQ(planVectors(layout, kColumn, 8).width, 8);
  EXPECT_EQ(planVectors(layout, kRow, 8).width, 4);
}

TEST_F(Layouts, VectorPlansMoveEachRegisterOnceAndToItsElement) {
  for (int trial = 0; trial < kTrials; ++trial) {
    RegisterLayout layout = registerLayout();
    int contiguous = pick({kRow, kColumn});
    AccessPlan plan = planVectors(layout, contiguous, pick({1, 2, 8}));
    std::set<int> moved;
    for (int instruction = 0; instruction < std::ssize(plan.registers); ++instruction)
      for (int element = 0; element < plan.width; ++element) {
        int reg = plan.registers[instruction][element];
        ASSERT_TRUE(moved.insert(reg).second);
        ASSERT_EQ(locate(plan.addresses.registers, instruction) + along(contiguous, element),
                  locate(layout.registers, reg));
      }
    ASSERT_EQ(std::ssize(moved), count(layout.registers));
  }
}

/// Which lane addresses an element of a lane's result, and how far past that address it lies.
static std::pair<int, int> sourceOf(AccessPlan::Kind kind, int lane, int element) {
  int matrix = 8 * (element / 2), inPair = 2 * (lane % 4) + element % 2;
  if (kind == AccessPlan::Kind::Matrix)
    return {matrix + lane / 4, inPair};
  if (kind == AccessPlan::Kind::TransposedMatrix)
    return {matrix + inPair, lane / 4};
  return {lane / 16 * 16 + 4 * element + lane % 16 / 4, lane % 4};
}

TEST_F(Layouts, MatrixAndTransposedReadsFillTheRightRegisters) {
  using Kind = AccessPlan::Kind;
  for (auto [name, contiguous, kind] : {std::tuple("sm_80", kRow, Kind::Matrix),
                                        std::tuple("sm_80", kColumn, Kind::TransposedMatrix),
                                        std::tuple("gfx950", kColumn, Kind::TransposedBlock)}) {
    const Target &target = *findTarget(name);
    RegisterLayout layout = MmaTiling{&target.instructions.front(), {64, 96}, {2, 2}}.rhs();
    AccessPlan plan = planSharedAccess({layout}, {{32, 96}, 2, {contiguous}}, target.shared);
    ASSERT_EQ(plan.kind, kind);
    for (int instruction = 0; instruction < std::ssize(plan.registers); ++instruction)
      for (int lane = 0; lane < target.lanes; ++lane)
        for (int element = 0; element < std::ssize(plan.registers[instruction]); ++element) {
          auto [source, distance] = sourceOf(kind, lane, element);
          ASSERT_EQ(plan.addresses.locate(instruction, source, 3) + along(contiguous, distance),
                    layout.locate(plan.registers[instruction][element], lane, 3));
        }
  }
}

TEST_F(Layouts, SharedElementsHaveAlignedBytesOfTheirOwn) {
  for (int trial = 0; trial < kTrials; ++trial) {
    SharedTile tile = sharedTile();
    std::set<int> taken;
    for (Point point : elementsOf(tile.shape)) {
      int offset = tile.offset(point);
      ASSERT_TRUE(taken.insert(offset).second);
      ASSERT_EQ(offset % tile.elementBytes, 0);
      ASSERT_LE(offset + tile.elementBytes, tile.bytes());
    }
  }
}

TEST_F(Layouts, TheWidestAccessIsContiguousAndAligned) {
  for (int trial = 0; trial < kTrials; ++trial) {
    SharedTile tile = sharedTile();
    int contiguous = tile.layout.contiguous, width = tile.widestAccess();
    for (Point point : elementsOf(tile.shape)) {
      int inRun = point[contiguous] % width, start = tile.offset(point + along(contiguous, -inRun));
      ASSERT_EQ(start % (width * tile.elementBytes), 0);
      ASSERT_EQ(tile.offset(point), start + inRun * tile.elementBytes);
    }
  }
}

TEST_F(Layouts, ElementAtInvertsTheSwizzle) {
  for (int trial = 0; trial < kTrials; ++trial) {
    SharedTile tile = sharedTile();
    tile.layout.panel = tile.layout.padBytes = 0;
    for (Point point : elementsOf(tile.shape))
      ASSERT_EQ(tile.elementAt(tile.offset(point)), point);
  }
}

TEST_F(Layouts, TheDescriptorLayoutIsTheSwizzleOfThePtxManual) {
  SharedTile tile{{16, 128}, 2, descriptorLayout(kColumn, 128, 2)};
  EXPECT_TRUE(hasDescriptorLayout(tile));
  for (auto [row, column] : elementsOf(tile.shape))
    ASSERT_EQ(tile.offset(row, column), column / 64 * 2048 + row * 128 +
                                            ((column % 64 / 8) ^ (row % 8)) * 16 + column % 8 * 2);
}

/// The lanes that are served together with `lane`, as runs.
static std::string phaseWith(const BankPhases &phases, int lane) {
  std::string runs;
  auto isIn = [&](int other) {
    return other >= 0 && other < 64 && phases.phaseOf(other) == phases.phaseOf(lane);
  };
  for (int other = 0; other < 64; ++other) {
    if (isIn(other) && !isIn(other - 1))
      runs += std::to_string(other) + "-";
    if (isIn(other) && !isIn(other + 1))
      runs += std::to_string(other) + " ";
  }
  return runs;
}

TEST_F(Layouts, PhasesAreThoseThatAmdDescribes) {
  const SharedMemoryModel &cdna3 = findTarget("gfx942")->shared;
  EXPECT_EQ(phaseWith(cdna3.reads[0], 0), "0-31 ");
  EXPECT_EQ(phaseWith(cdna3.reads[1], 16), "16-31 ");
  EXPECT_EQ(phaseWith(cdna3.reads[2], 0), "0-3 20-23 ");
  EXPECT_EQ(phaseWith(cdna3.reads[2], 4), "4-7 16-19 ");
  EXPECT_EQ(phaseWith(cdna3.reads[2], 8), "8-11 28-31 ");
  EXPECT_EQ(phaseWith(cdna3.reads[2], 44), "44-47 56-59 ");
  const SharedMemoryModel &cdna4 = findTarget("gfx950")->shared;
  EXPECT_EQ(phaseWith(cdna4.reads[1], 32), "32-63 ");
  EXPECT_EQ(phaseWith(cdna4.reads[2], 0), "0-3 12-15 20-27 ");
  EXPECT_EQ(phaseWith(cdna4.reads[2], 36), "36-43 48-51 60-63 ");
  EXPECT_EQ(cdna4.reads[2].banks, 64);
  for (const SharedMemoryModel *model : {&cdna3, &cdna4}) {
    EXPECT_EQ(phaseWith(model->writes[1], 0), "0-15 ");
    EXPECT_EQ(phaseWith(model->writes[2], 8), "8-15 ");
    EXPECT_EQ(model->writes[2].banks, 32);
  }
}

TEST_F(Layouts, APhaseTakesAsLongAsItsBusiestBank) {
  const SharedMemoryModel &model = findTarget("gfx950")->shared;
  for (int trial = 0; trial < kTrials; ++trial) {
    BankRequest request{.bytes = pick({1, 2, 4, 8, 16})};
    request.phases = model.reads[request.bytes / 8];
    std::map<int, std::map<int, std::set<int>>> words;
    for (int lane = 0; lane < 64; ++lane) {
      int offset = request.offsets.emplace_back(engine() % 256 * request.bytes);
      for (int byte = offset; byte < offset + request.bytes; ++byte)
        words[request.phases.phaseOf(lane)][byte / 4 % request.phases.banks].insert(byte / 4);
    }
    int64_t cycles = 0;
    for (const auto &[phase, banks] : words) {
      auto busiest = std::ranges::max_element(banks, {}, [](auto &b) { return b.second.size(); });
      cycles += std::ssize(busiest->second);
    }
    ASSERT_EQ(request.cost().cycles, cycles);
    ASSERT_EQ(request.cost().conflicts, cycles - std::ssize(words));
  }
}

TEST_F(Layouts, TheSearchKeepsItsLimitsAndNeverLoses) {
  for (int trial = 0; trial < kTrials / 4; ++trial) {
    const Target &target = *findTarget(pick({0, 1}) ? "sm_80" : "gfx950");
    SharedTile plain{{pick({16, 32, 48}), pick({16, 32, 96})}, pick({1, 2, 4})};
    Crew crew{target.lanes, pick({1, 2})};
    std::array<SharedAccess, 2> accesses{
        {{coalescedLayout(plain.shape, kRow, pick({1, 4}), crew), Direction::Write},
         {coalescedLayout(plain.shape, kColumn, 4, crew), Direction::Read}}};
    LayoutLimits limits{pick({0, 1024}), pick({0, 1}) != 0, pick({1, 4})};
    SharedTile best = plain;
    best.layout = cheapestLayout(plain, accesses, target.shared, limits);
    ASSERT_TRUE(best.isValid());
    ASSERT_LE(best.bytes(), plain.bytes() + limits.spareBytes);
    ASSERT_GE(best.widestAccess(), limits.minWidth);
    ASSERT_LE(countBankCycles(accesses, best, target.shared).cycles,
              countBankCycles(accesses, plain, target.shared).cycles);
  }
}
