// Bank conflicts.

#include "Rig.h"

using namespace mlir::tile::sim::test;

/// Accesses, cycles and conflict cycles.
using Counts = std::array<uint64_t, 3>;

static Counts countsOf(const Rig &rig) {
  mlir::tile::sim::SharedTraffic total = rig.device->statistics().sharedTotal();
  return {total.accesses, total.cycles, total.conflictCycles};
}

/// The cost when one warp runs `access` on `%own`, which is at `offset(lane)`.
static Counts cost(const std::string &target, const std::string &access, int (*offset)(int)) {
  Rig rig(target, target.starts_with("gfx") ? 64 : 32, 32768);
  for (int lane = 0; lane < 64; ++lane)
    rig.input[lane] = offset(lane);
  rig.run(R"(%offset = load i32, ptr addrspace(1) %in.own
             %own = getelementptr i8, ptr addrspace(3) @shared, i32 %offset
          )" +
          access);
  return countsOf(rig);
}

template <int bytes>
static int stride(int lane) {
  return lane * bytes;
}

constexpr const char *kRead32 = "load i32, ptr addrspace(3) %own";
constexpr const char *kRead128 = "load <4 x i32>, ptr addrspace(3) %own";

TEST(Banks, NvidiaWordsConflictWithinTheWarp) {
  EXPECT_EQ(cost("sm_80", kRead32, stride<4>), (Counts{1, 1, 0}));
  EXPECT_EQ(cost("sm_80", kRead32, stride<0>), (Counts{1, 1, 0}));
  EXPECT_EQ(cost("sm_80", kRead32, stride<8>), (Counts{1, 2, 1}));
  EXPECT_EQ(cost("sm_80", kRead32, stride<128>), (Counts{1, 32, 31}));
  EXPECT_EQ(cost("sm_80", kRead32, stride<132>), (Counts{1, 1, 0}));
  EXPECT_EQ(cost("sm_80", "load i16, ptr addrspace(3) %own", stride<2>), (Counts{1, 1, 0}));
}

TEST(Banks, LdmatrixTakesAPhaseForEachMatrix) {
  const char *load =
      "call {i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x2.b16(ptr addrspace(3) %own)";
  EXPECT_EQ(cost("sm_80", load, stride<128>), (Counts{1, 16, 14}));
  EXPECT_EQ(cost("sm_80", load, stride<144>), (Counts{1, 2, 0}));
}

TEST(Banks, PoorAlignmentSplitsAnAccess) {
  EXPECT_EQ(cost("sm_80", kRead128, stride<16>), (Counts{1, 4, 0}));
  EXPECT_EQ(cost("sm_80", kRead128 + std::string(", align 4"), stride<16>), (Counts{4, 16, 12}));
}

TEST(Banks, Gfx950ReadsFromTwiceTheBanksButDoesNotWriteToThem) {
  EXPECT_EQ(cost("gfx942", kRead128, stride<16>), (Counts{1, 8, 0}));
  EXPECT_EQ(cost("gfx950", kRead128, stride<16>), (Counts{1, 4, 0}));
  EXPECT_EQ(cost("gfx950", "store <4 x i32> zeroinitializer, ptr addrspace(3) %own", stride<16>),
            (Counts{1, 8, 0}));
}

/// Lane `other` reads from lane 0's banks in another line.
template <int other>
static int clashing(int lane) {
  return lane == other ? 4096 : lane * 16;
}

TEST(Banks, AmdPhasesMixGroupsOfFourLanes) {
  EXPECT_EQ(cost("gfx942", kRead128, clashing<20>)[2], 1U);
  EXPECT_EQ(cost("gfx942", kRead128, clashing<16>)[2], 0U);
  EXPECT_EQ(cost("gfx950", kRead128, clashing<12>)[2], 1U);
  EXPECT_EQ(cost("gfx950", kRead128, clashing<16>)[2], 0U);
}

TEST(Banks, DivergedLanesMeetAgainOnEveryTrip) {
  Rig rig("sm_80", 32);
  rig.run(R"(
      br label %loop
    loop:
      %trip = phi i32 [0, %entry], [%next, %latch]
      load i32, ptr addrspace(3) %shared.own
      %isMine = icmp eq i32 %trip, %tid
      br i1 %isMine, label %mine, label %latch
    mine:
      store i32 1, ptr addrspace(1) %out.own
      br label %latch
    latch:
      %next = add i32 %trip, 1
      %more = icmp ule i32 %next, %tid
      br i1 %more, label %loop, label %after
    after:
      load i32, ptr addrspace(3) %shared.own)");
  EXPECT_EQ(countsOf(rig), (Counts{33, 33, 0}));
}
