// AMD's buffer accesses, direct loads to LDS, and exchanges between lanes.

#include "Rig.h"

#include <bit>

using namespace mlir::tile::sim::test;

/// Describes the first 22 bytes of each buffer as `%source` and `%target`.
static std::string withBuffers(const std::string &body) {
  return R"(
    %source = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %in, i16 0, i64 22, i32 159744)
    %target = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %out, i16 0, i64 22, i32 159744)
    %offset = mul i32 %tid, 16
  )" + body;
}

TEST(Buffer, LoadsZerosPastTheRangeDwordByDword) {
  Rig rig("gfx942", 2);
  rig.outputWords = 8;
  std::string body = withBuffers(R"(
    %words = call <4 x i32> @llvm.amdgcn.raw.ptr.buffer.load(ptr addrspace(8) %source, i32 %offset, i32 0, i32 0)
    %own = getelementptr i8, ptr addrspace(1) %out, i32 %offset
    store <4 x i32> %words, ptr addrspace(1) %own)");
  EXPECT_EQ(rig.run(body), (Words{0, 1, 2, 3, 4, 0, 0, 0}));
  EXPECT_EQ(rig.run(replaced(body, "%offset, i32 0", "-4, i32 0")), Words(8, 0));
  // The scalar offset escapes the range check.
  EXPECT_EQ(rig.run(replaced(body, "%offset, i32 0", "%offset, i32 40")),
            (Words{10, 11, 12, 13, 14, 0, 0, 0}));
  EXPECT_TRUE(
      rig.faults(replaced(body, "%offset, i32 0", "%offset, i32 4096"), {"out-of-bounds global"}));
  EXPECT_TRUE(rig.faults(replaced(body, "%offset, i32 0", "%offset, i32 2"), {"misaligned"}));
  EXPECT_TRUE(rig.faults(replaced(body, "159744", "0"), {"no data format"}));
}

TEST(Buffer, DropsStoresPastTheRange) {
  Rig rig("gfx90a");
  rig.outputWords = 6;
  EXPECT_EQ(
      rig.run(withBuffers(R"(call void @llvm.amdgcn.raw.ptr.buffer.store(<4 x i32> splat (i32 9),
                                     ptr addrspace(8) %target, i32 %offset, i32 0, i32 0))")),
      (Words{9, 9, 9, 9, 9, 0}));
}

TEST(DirectToLds, LandsWhenVmcntSaysSo) {
  Rig rig("gfx942");
  std::string wait = "call void @llvm.amdgcn.s.waitcnt(i32 1)";
  std::string body = R"(
    %second = getelementptr i8, ptr addrspace(3) @shared, i32 1024
    call void @llvm.amdgcn.load.to.lds(ptr addrspace(1) %in.own, ptr addrspace(3) @shared, i32 4, i32 0, i32 0)
    call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in.own, ptr addrspace(3) %second, i32 4, i32 0, i32 0)
    )" + wait + R"(
    %value = load i32, ptr addrspace(3) %shared.own
    store i32 %value, ptr addrspace(1) %out.own)";
  EXPECT_EQ(rig.run(body), countTo(64));
  EXPECT_EQ(
      rig.run(replaced(body, wait,
                       R"x(call void asm "s_waitcnt vmcnt(1) lgkmcnt(0)\0As_barrier", ""())x")),
      countTo(64));
  EXPECT_TRUE(rig.faults(replaced(body, "waitcnt(i32 1)", "waitcnt(i32 2)"), {"still in flight"}));
  EXPECT_TRUE(
      rig.faults(replaced(body, wait, "call void @llvm.amdgcn.s.barrier()"), {"still in flight"}));
  EXPECT_TRUE(rig.faults(replaced(body, "(3) %shared.own", "(3) %second"), {"still in flight"}));

  std::string wide = replaced(body, "i32 4, i32 0", "i32 16, i32 0");
  EXPECT_TRUE(rig.faults(wide, {"16 from gfx950 on"}));
  EXPECT_EQ(Rig("gfx950").run(wide)[9], 3U);
}

TEST(DirectToLds, WritesZerosPastTheRange) {
  Words found = Rig("gfx950").run(withBuffers(R"(
    call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %source, ptr addrspace(3) @shared, i32 16, i32 %offset, i32 0, i32 0, i32 0)
    call void @llvm.amdgcn.s.waitcnt(i32 0)
    %value = load i32, ptr addrspace(3) %shared.own
    store i32 %value, ptr addrspace(1) %out.own)"));
  Words expected = countTo(5);
  expected.resize(64);
  EXPECT_EQ(found, expected);
}

/// What each lane of a wave computes as `%value`.
static Words compute(const std::string &body, const std::string &target = "gfx942") {
  return Rig(target).run(body + "\nstore i32 %value, ptr addrspace(1) %out.own");
}

TEST(Wave, ExchangesValuesBetweenLanes) {
  EXPECT_EQ(compute(R"(%low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
                       %value = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low))"),
            countTo(64));
  EXPECT_EQ(compute(R"(%isChosen = icmp eq i32 %tid, 41
                       %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %isChosen)
                       %high = lshr i64 %votes, 40
                       %value = trunc i64 %high to i32)"),
            Words(64, 2));
  EXPECT_EQ(compute("%value = call i32 @llvm.amdgcn.readlane(i32 %tid, i32 50)"), Words(64, 50));
  EXPECT_EQ(compute(R"(%byte = mul i32 %tid, 12
                       %value = call i32 @llvm.amdgcn.ds.bpermute(i32 %byte, i32 %tid))")[30],
            26U);
  EXPECT_EQ(
      compute(
          "%value = call i32 @llvm.amdgcn.perm(i32 u0x77665544, i32 u0x33221100, i32 u0x0d0c0601)")
          [0],
      0xff006611U);
}

TEST(Wave, ReadsTheFirstActiveLane) {
  Words found = compute(R"(
      %isHigh = icmp uge i32 %tid, 9
      br i1 %isHigh, label %high, label %all
    high:
      %first = call i32 @llvm.amdgcn.readfirstlane(i32 %tid)
      br label %all
    all:
      %value = phi i32 [%first, %high], [0, %entry])");
  EXPECT_EQ(found[63], 9U);
}

TEST(Amd, Fp8IsFnuzOnGfx942AndOcpOnGfx950) {
  std::string widen = R"(%number = call float @llvm.amdgcn.cvt.f32.fp8(i32 u0x4000, i32 1)
                         %value = bitcast float %number to i32)";
  EXPECT_EQ(std::bit_cast<float>(compute(widen, "gfx942")[0]), 1);
  EXPECT_EQ(std::bit_cast<float>(compute(widen, "gfx950")[0]), 2);
  EXPECT_TRUE(failsWith([&] { compute(widen, "gfx90a"); }, {"gfx90a does not have"}));
  std::string narrow =
      "%value = call i32 @llvm.amdgcn.cvt.pk.fp8.f32(float 1.0, float -2.0, i32 7, i1 true)";
  EXPECT_EQ(compute(narrow, "gfx942")[0], 0xc8400007U);
  EXPECT_EQ(compute(narrow, "gfx950")[0], 0xc0380007U);
}

TEST(Amd, ScaledMfmaAppliesBothExponents) {
  // Every element is 1.0, and the scales are 2 and 4.
  Words found = compute(R"(
    %sums = call <4 x float> @llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4(
      <8 x i32> splat (i32 u0x38383838), <8 x i32> splat (i32 u0x38383838), <4 x float> zeroinitializer,
      i32 0, i32 0, i32 0, i32 128, i32 1, i32 u0x8100)
    %sum = extractelement <4 x float> %sums, i32 3
    %value = fptoui float %sum to i32)",
                        "gfx950");
  EXPECT_EQ(found, Words(64, 1024));
}

TEST(Amd, MixesFp8AndBf8) {
  for (const char *target : {"gfx942", "gfx950"}) {
    EXPECT_EQ(compute(R"(
      %twos = call i32 @llvm.amdgcn.cvt.pk.fp8.f32(float 2.0, float 2.0, i32 0, i1 false)
      %threes = call i32 @llvm.amdgcn.cvt.pk.bf8.f32(float 3.0, float 3.0, i32 0, i1 false)
      %a = zext i32 %twos to i64
      %b = zext i32 %threes to i64
      %sums = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x32.fp8.bf8(i64 %a, i64 %b, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
      %sum = extractelement <4 x float> %sums, i32 0
      %pair = call <2 x float> @llvm.amdgcn.cvt.pk.f32.bf8(i32 %threes, i1 false)
      %three = extractelement <2 x float> %pair, i32 1
      %total = fadd float %sum, %three
      %value = fptoui float %total to i32)",
                      target),
              Words(64, 8 * 2 * 3 + 3));
  }
}
