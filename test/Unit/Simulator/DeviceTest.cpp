// What the simulator does on every target: loading, launching, and plain memory accesses.

#include "Rig.h"

using namespace mlir::tile;
using namespace mlir::tile::sim::test;
using runtime::TensorMapValues;

namespace {
class EachVendor : public testing::TestWithParam<const char *> {
protected:
  bool isAmd() const { return rig.target == "gfx942"; }

  std::string barrier() const {
    return isAmd() ? "call void @llvm.amdgcn.s.barrier()\n"
                   : "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n";
  }

  /// Each thread gets the index of the thread `distance` away, through shared memory.
  std::string exchange(int distance) const {
    return "store i32 %tid, ptr addrspace(3) %shared.own\n" + barrier() + "%peer = xor i32 %tid, " +
           std::to_string(distance) + R"(
      %theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %peer
      %value = load i32, ptr addrspace(3) %theirs
      store i32 %value, ptr addrspace(1) %out.own
    )";
  }

  Rig rig{GetParam(), 128};
};
} // namespace

INSTANTIATE_TEST_SUITE_P(Simulator, EachVendor, testing::Values("sm_80", "gfx942"),
                         [](const auto &info) { return info.param; });

constexpr const char *kCopy = R"(
  %value = load i32, ptr addrspace(1) %in.own
  store i32 %value, ptr addrspace(1) %out.own)";

TEST_P(EachVendor, ReportsGlobalAccessesOutOfBounds) {
  EXPECT_EQ(rig.run(kCopy), countTo(128));
  rig.outputWords = 127;
  EXPECT_TRUE(rig.faults(kCopy, {"kernel 'probe', block 0, thread 127", "out-of-bounds global",
                                 "offset 508 of an allocation of 508 bytes"}));
  EXPECT_TRUE(rig.faults(R"(%before = getelementptr i32, ptr addrspace(1) %in, i32 -1
                            load i32, ptr addrspace(1) %before)",
                         {"offset -4 of"}));
  EXPECT_TRUE(rig.faults("load i32, ptr null", {"in no allocation"}));
}

TEST_P(EachVendor, ReportsSharedAccessesOutOfBounds) {
  rig.launch.sharedBytes = 508;
  EXPECT_TRUE(rig.faults(exchange(64), {"thread 127", "out-of-bounds shared", "offset 508"}));
}

TEST_P(EachVendor, ReportsMisalignedAccesses) {
  rig.run("load <4 x i32>, ptr addrspace(1) %in.own, align 4");
  EXPECT_TRUE(
      rig.faults("load <4 x i32>, ptr addrspace(1) %in.own", {"thread 1", "misaligned global"}));
  EXPECT_TRUE(
      rig.faults("store i64 0, ptr addrspace(3) %shared.own, align 8", {"misaligned shared"}));
}

TEST_P(EachVendor, ChecksGenericPointersAndStacks) {
  std::string body = R"(
    %private = alloca [2 x i32], addrspace(5)
    %local = addrspacecast ptr addrspace(5) %private to ptr
    %generic = addrspacecast ptr addrspace(3) %shared.own to ptr
    store i32 %tid, ptr %local
    call void @llvm.memcpy(ptr %generic, ptr %local, i64 4, i1 false)
    %value = load i32, ptr addrspace(3) %shared.own
    store i32 %value, ptr addrspace(1) %out.own)";
  EXPECT_EQ(rig.run(body), countTo(128));
  EXPECT_TRUE(rig.faults(replaced(body, "ptr %local,", "ptr inttoptr (i64 64 to ptr),"),
                         {"out-of-bounds"}));
  EXPECT_TRUE(rig.faults(replaced(body, "[2 x i32]", "[1000000 x i32]"), {"stack frame size"}));
}

TEST_P(EachVendor, MaskedAccessesTouchOnlyTheirElements) {
  rig.outputWords = 1;
  std::string body = R"(
    %isFirst = icmp eq i32 %tid, 0
    %mask = insertelement <2 x i1> zeroinitializer, i1 %isFirst, i32 0
    call void @llvm.masked.store(<2 x i32> <i32 7, i32 8>, ptr addrspace(1) align 4 %out.own, <2 x i1> %mask))";
  EXPECT_EQ(rig.run(body), Words{7});
  EXPECT_TRUE(rig.faults(replaced(body, "%isFirst, i32 0", "%isFirst, i32 1"), {"out-of-bounds"}));
}

TEST_P(EachVendor, UnwrittenSharedMemoryIsNan) {
  EXPECT_EQ(rig.run(replaced(kCopy, "(1) %in.own", "(3) %shared.own")), Words(128, 0xffffffff));
}

TEST_P(EachVendor, ReportsRacesBetweenWarps) {
  EXPECT_EQ(rig.run(exchange(64))[3], 67U);
  EXPECT_TRUE(rig.faults(replaced(exchange(64), barrier()), {"race", "thread 64", "thread 0"}));

  std::string reuse = "store i32 -1, ptr addrspace(3) %shared.own";
  EXPECT_EQ(rig.run(exchange(64) + barrier() + reuse)[3], 67U);
  EXPECT_TRUE(rig.faults(exchange(64) + reuse, {"race"}));
}

TEST_P(EachVendor, OnlyAmdOrdersTheLanesOfAWarp) {
  std::string unordered = replaced(exchange(1), barrier());
  if (isAmd()) {
    EXPECT_EQ(rig.run(unordered)[2], 3U);
    return;
  }
  EXPECT_TRUE(rig.faults(unordered, {"race"}));
  EXPECT_EQ(
      rig.run(replaced(exchange(1), barrier(), "call void @llvm.nvvm.bar.warp.sync(i32 -1)\n"))[2],
      3U);
}

TEST(Simulator, RemembersEveryReaderOfABroadcast) {
  std::string synchronize = "call void @llvm.nvvm.bar.warp.sync(i32 -1)";
  std::string body = "load i32, ptr addrspace(3) @shared\n" + synchronize + R"(
      %isLast = icmp eq i32 %tid, 31
      br i1 %isLast, label %last, label %all
    last:
      store i32 0, ptr addrspace(3) @shared
      br label %all
    all:)";
  Rig rig("sm_80", 32);
  rig.run(body);
  EXPECT_TRUE(rig.faults(replaced(body, synchronize), {"thread 31", "race"}));
}

TEST_P(EachVendor, NeighbouringBytesDoNotRace) {
  std::string body = R"(
    %byte = trunc i32 %tid to i8
    %spread = mul i32 %tid, 37
    %index = and i32 %spread, 127
    %own = getelementptr i8, ptr addrspace(3) @shared, i32 %index
    store i8 %byte, ptr addrspace(3) %own)";
  rig.run(body);
  EXPECT_TRUE(rig.faults(replaced(body, "127", "63"), {"race"}));
}

TEST_P(EachVendor, AtomicsDoNotRaceWithEachOther) {
  std::string body = "store i32 0, ptr addrspace(3) %shared.own\n" + barrier() + R"(
    %ticket = atomicrmw add ptr addrspace(3) @shared, i32 1 monotonic
    atomicrmw umax ptr addrspace(1) %out, i32 %ticket monotonic
  )";
  EXPECT_EQ(rig.run(body)[0], 127U);
  EXPECT_TRUE(rig.faults(body + "load i32, ptr addrspace(3) @shared", {"race"}));
}

TEST_P(EachVendor, TheLargestBlockCountsByBallot) {
  rig.launch.threads = 1024;
  rig.outputWords = 1024;
  std::string ballot = isAmd() ? "%votes = call i64 @llvm.amdgcn.ballot.i64(i1 %isOdd)"
                               : R"(%low = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %isOdd)
                                    %votes = zext i32 %low to i64)";
  Words found = rig.run("store i32 0, ptr addrspace(3) %shared.own\n" + barrier() +
                        "%isOdd = trunc i32 %tid to i1\n" + ballot + R"(
    %wide = call i64 @llvm.ctpop.i64(i64 %votes)
    %count = trunc i64 %wide to i32
    atomicrmw add ptr addrspace(3) @shared, i32 %count monotonic
    )" + barrier() + R"(%total = load i32, ptr addrspace(3) @shared
    store i32 %total, ptr addrspace(1) %out.own)");
  EXPECT_EQ(found, Words(1024, 1024 * (isAmd() ? 32 : 16)));
}

TEST_P(EachVendor, ReportsABarrierThatSomeLanesSkip) {
  std::string body = R"(
      %isLow = icmp ult i32 %tid, 5
      br i1 %isLow, label %low, label %all
    low:
    )" + barrier() + "br label %all\nall:\n" +
                     barrier();
  EXPECT_TRUE(rig.faults(body, {"deadlock", "thread 0 and 4 more", "other lanes must"}));
}

TEST_P(EachVendor, ReportsTrapsAndStaysUsable) {
  EXPECT_TRUE(rig.faults("call void @llvm.trap()", {"block 0, thread 0", "trapped"}));
  EXPECT_TRUE(rig.faults("unreachable\nrest:", {"unreachable"}));
  EXPECT_EQ(rig.run(kCopy), countTo(128));
}

TEST_P(EachVendor, ReportsAnEndlessLoop) {
  rig.launch.threads = 1;
  EXPECT_TRUE(rig.faults("br label %loop\nloop:\nbr label %loop\nrest:", {"loops for ever"}));
}

TEST_P(EachVendor, SurvivesDivisionByZero) {
  EXPECT_EQ(rig.run(R"(%quotient = sdiv i32 12, %tid
                       store i32 %quotient, ptr addrspace(1) %out.own)")[4],
            3U);
}

TEST_P(EachVendor, NamesWhatItDoesNotKnow) {
  EXPECT_TRUE(
      rig.faults(R"(call void asm "frobnicate 1;", ""())", {"kernel 'probe'", "'frobnicate'"}));
  EXPECT_TRUE(
      rig.faults("call i32 @llvm.nvvm.read.ptx.sreg.clock()", {"does not know", "sreg.clock"}));
  EXPECT_TRUE(rig.faults("call i64 @llvm.amdgcn.s.memtime()", {"does not know", "s.memtime"}));
}

TEST_P(EachVendor, RefusesLaunchesThatADriverWould) {
  rig.attributes = R"("nvvm.maxntid"="64" "amdgpu-flat-work-group-size"="1,64")";
  EXPECT_TRUE(rig.faults("", {"expected 1 to 64 threads, but found 128"}));
  rig.attributes.clear();
  rig.launch.cluster = 2;
  EXPECT_TRUE(rig.faults("", {"blocks in a cluster"}));
  rig.launch.sharedBytes = 200000;
  EXPECT_TRUE(rig.faults("", {"bytes of shared memory, but found 200000"}));
}

TEST(Simulator, RoundsF64ToBf16Once) {
  // Just above and just below a tie, by less than f32 can tell.
  Rig rig("sm_80", 2);
  rig.input = {1, 0x3ff01000, 0xffffffff, 0x3ff02fff};
  EXPECT_EQ(rig.run(R"(%own = getelementptr double, ptr addrspace(1) %in, i32 %tid
                       %wide = load double, ptr addrspace(1) %own
                       %narrow = fptrunc double %wide to bfloat
                       store bfloat %narrow, ptr addrspace(1) %out.own)"),
            Words(2, 0x3f81));
}

TEST(Simulator, RefusesBadTargetsCodeAndAddresses) {
  EXPECT_TRUE(failsWith([] { sim::createSimulator("sm_70"); }, {"'sm_70'", "sm_80"}));
  Rig rig("sm_80");
  auto load = [&](runtime::CodeFormat format, std::string code) {
    return [=, &rig] {
      rig.device->load({.launches = {rig.launch}, .format = format, .modules = {code}});
    };
  };
  using enum runtime::CodeFormat;
  EXPECT_TRUE(failsWith(load(Ptx, ""), {"runs LLVM bitcode"}));
  EXPECT_TRUE(failsWith(load(Bitcode, "text"), {"cannot load"}));
  EXPECT_TRUE(failsWith(load(Bitcode, assemble("", "gfx942")), {"cannot run code for 'amdgcn"}));
  EXPECT_TRUE(failsWith(load(Bitcode, assemble("", "sm_80")), {"no kernel 'probe'"}));

  runtime::DeviceAddress address = rig.upload(countTo(4));
  EXPECT_TRUE(failsWith([&] { rig.download<uint32_t>(address, 5); }, {"out-of-bounds"}));
  rig.device->free(address);
  EXPECT_TRUE(failsWith([&] { rig.download<uint32_t>(address, 1); }, {"freed"}));
  EXPECT_TRUE(failsWith([&] { rig.device->free(address); }, {"cannot free"}));
}

TEST(Simulator, EnforcesTheRulesOfTensorMaps) {
  auto device = sim::createSimulator("sm_90a");
  auto encodeAfter = [&](void (*change)(TensorMapValues &)) {
    return [=, &device] {
      TensorMapValues values{2, 2, 256, {64, 64}, {128}, {64, 8}, 128};
      change(values);
      runtime::EncodedTensorMap encoded;
      device->encode(values, encoded);
    };
  };
  EXPECT_NO_THROW(encodeAfter([](auto &) {})());
  EXPECT_TRUE(failsWith(encodeAfter([](auto &map) { map.rank = 6; }), {"rank"}));
  EXPECT_TRUE(failsWith(encodeAfter([](auto &map) { map.address = 8; }), {"address"}));
  EXPECT_TRUE(failsWith(encodeAfter([](auto &map) { map.sizes[1] = 0; }), {"a size"}));
  EXPECT_TRUE(failsWith(encodeAfter([](auto &map) { map.strides[0] = 136; }), {"stride", "136"}));
  EXPECT_TRUE(failsWith(encodeAfter([](auto &map) { map.box[1] = 257; }), {"1 to 256"}));
  EXPECT_TRUE(failsWith(encodeAfter([](auto &map) { map.box[0] = 4; }), {"multiple of 16 bytes"}));
  EXPECT_TRUE(failsWith(encodeAfter([](auto &map) { map.swizzleBytes = 64; }), {"swizzle"}));
}
