// NVIDIA's asynchronous instructions. Each test runs a right kernel, then plants faults in it.

#include "Rig.h"

#include <bit>

using namespace mlir::tile::sim::test;

/// Inline PTX. `$0` is the address of shared memory and `$1` that of the thread's own word in it;
/// `$2` is its input word's; `$3` and `$4` are the tensor maps; `$5` holds in thread 0 and `$6` in
/// the first warp; `$7` is the thread's output word's address; and `$8` is a wgmma descriptor of
/// shared memory. The word at `[$0+2048]` is free for an mbarrier.
static std::string ptx(const std::string &text) {
  return R"(
    %isFirst = icmp eq i32 %tid, 0
    %isFirstWarp = icmp ult i32 %tid, 32
    %address = ptrtoint ptr addrspace(3) @shared to i64
    %descriptor = lshr i64 %address, 4
    call void asm sideeffect ".reg .b32 word, a, b, c, d; .reg .pred done, isLeader;)" +
         text +
         R"(", "r,r,l,l,l,b,b,l,l"(ptr addrspace(3) @shared, ptr addrspace(3) %shared.own,
      ptr addrspace(1) %in.own, ptr %inMap, ptr %outMap, i1 %isFirst, i1 %isFirstWarp,
      ptr addrspace(1) %out.own, i64 %descriptor))";
}

constexpr const char *kShowOwnWord = "ld.shared.b32 word, [$1]; st.global.b32 [$7], word;";
constexpr const char *kFence = "fence.proxy.async.shared::cta;";
constexpr const char *kWait = R"(
  WAIT: mbarrier.try_wait.parity.shared.b64 done, [$0+2048], 0;
  @done bra.uni DONE; bra.uni WAIT; DONE:)";

TEST(CpAsync, LandsOnlyAtTheWaitForItsGroup) {
  Rig rig("sm_80");
  std::string body = ptx(std::string(R"(
    cp.async.ca.shared.global [$1], [$2], 4; cp.async.commit_group;
    cp.async.ca.shared.global [$1+256], [$2], 4, 0; cp.async.commit_group;
    cp.async.wait_group 1;)") +
                         kShowOwnWord);
  EXPECT_EQ(rig.run(body), countTo(64));
  EXPECT_TRUE(rig.faults(replaced(body, "wait_group 1", "wait_group 2"), {"still in flight"}));
  EXPECT_TRUE(rig.faults(replaced(body, "cp.async.commit_group;"), {"still in flight"}));
  EXPECT_TRUE(rig.faults(replaced(body, "word, [$1]", "word, [$1+256]"), {"still in flight"}));
  EXPECT_TRUE(rig.faults(replaced(body, "word, [$1]", "word, [$0]"), {"nothing orders"}));
  EXPECT_TRUE(rig.faults(replaced(body, "[$2], 4;", "[$2+4096], 4;"), {"out-of-bounds global"}));
  // A copy of no bytes reads nothing.
  EXPECT_EQ(rig.run(replaced(body, "[$2], 4, 0", "[$2+4096], 4, 0")), countTo(64));
}

TEST(CpAsync, ArrivesAtAnMBarrier) {
  Rig rig("sm_90a");
  std::string body = ptx(std::string(R"(
    @$5 mbarrier.init.shared.b64 [$0+2048], 64; bar.sync 0;
    cp.async.ca.shared.global [$1], [$2], 4;
    cp.async.mbarrier.arrive.noinc.shared.b64 [$0+2048];)") +
                         kWait + "ld.shared.b32 word, [$0+252]; st.global.b32 [$7], word;");
  EXPECT_EQ(rig.run(body), Words(64, 63));
  EXPECT_TRUE(rig.faults(replaced(body, ".noinc"), {"deadlock"}));
  EXPECT_EQ(rig.run(replaced(body, ".noinc.shared.b64 [$0+2048];",
                             ".shared.b64 [$0+2048]; mbarrier.arrive.shared.b64 _, [$0+2048];")),
            Words(64, 63));
}

constexpr const char *kInitialize = "@$5 mbarrier.init.shared.b64 [$0+2048], 1;";
constexpr const char *kTmaLoad = R"(
  @$5 mbarrier.arrive.expect_tx.shared.b64 _, [$0+2048], 1024;
  @$5 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
      [$0], [$3, {0, 0}], [$0+2048];)";

TEST(Tma, LoadLandsWhenItsBarrierCompletes) {
  Rig rig("sm_90a");
  std::string body =
      ptx(std::string(kInitialize) + "bar.sync 0;" + kTmaLoad + kWait + kShowOwnWord);
  EXPECT_EQ(rig.run(body), countTo(64));
  EXPECT_TRUE(rig.faults(replaced(body, kWait), {"race", "tensor.g2s"}));
  EXPECT_TRUE(rig.faults(replaced(body, "[$0+2048], 0;", "[$0+2048], 1;"), {"race", "tensor.g2s"}));
  EXPECT_TRUE(rig.faults(replaced(body, ", 1024;", ", 1040;"),
                         {"deadlock", "0 of 1 arrivals and 16 bytes"}));
  EXPECT_TRUE(rig.faults(replaced(body, "[$0+2048], 1;", "[$0+2048], 2;"),
                         {"deadlock", "1 of 2 arrivals"}));
  EXPECT_TRUE(
      rig.faults(replaced(body, "@$5 mbarrier.arrive", "mbarrier.arrive"), {"too many arrivals"}));
  EXPECT_TRUE(rig.faults(replaced(body, kInitialize), {"no mbarrier"}));
  EXPECT_TRUE(rig.faults(replaced(body, "bar.sync 0;"), {"race", "mbarrier.init"}));
  EXPECT_TRUE(rig.faults(replaced(replaced(body, kWait), kShowOwnWord), {"exits while a copy"}));
  EXPECT_TRUE(rig.faults(replaced(body, "[$0], [$3", "[$0+64], [$3"), {"misaligned box"}));
  EXPECT_TRUE(rig.faults(replaced(body, "{0, 0}", "{1, 0}"), {"misaligned box"}));
  EXPECT_TRUE(rig.faults(replaced(body, "{0, 0}", "{0}"), {"rank 2, not 1"}));
  EXPECT_TRUE(rig.faults(replaced(body, "[$0], [$3", "[$0+3200], [$3"), {"out-of-bounds shared"}));
  EXPECT_TRUE(Rig("sm_80").faults(body, {"sm_80 does not have"}));
}

TEST(Tma, RefillMustFollowTheReaders) {
  Rig rig("sm_90a");
  std::string first = std::string(kInitialize) + "bar.sync 0;" + kTmaLoad + kWait + kShowOwnWord;
  std::string second =
      replaced(kTmaLoad, "{0, 0}", "{0, 8}") + replaced(kWait, "], 0;", "], 1;") + kShowOwnWord;
  EXPECT_EQ(rig.run(ptx(first + "bar.sync 0;" + second))[1], 257U);
  EXPECT_TRUE(rig.faults(ptx(first + second), {"race"}));
}

TEST(Tma, StoreNeedsAFenceAndAWait) {
  Rig rig("sm_90a", 256);
  std::string wait = "cp.async.bulk.wait_group.read 0;";
  std::string reuse = "bar.sync 1; st.shared.b32 [$1], -1;";
  std::string body =
      ptx(std::string("ld.global.b32 word, [$2]; st.shared.b32 [$1], word;") + kFence + R"(
    bar.sync 0;
    @$5 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [$4, {0, 0}], [$0];
    cp.async.bulk.commit_group;)" +
          wait + reuse);
  EXPECT_EQ(rig.run(body), countTo(256));
  EXPECT_TRUE(rig.faults(replaced(body, kFence), {"no fence.proxy.async", "store.shared"}));
  EXPECT_TRUE(rig.faults(replaced(body, "bar.sync 0;"), {"race"}));
  EXPECT_TRUE(rig.faults(replaced(body, wait), {"race", "cp.async.bulk.tensor.s2g"}));
  EXPECT_TRUE(rig.faults(replaced(body, wait + reuse), {"exits while a bulk store"}));
  EXPECT_TRUE(rig.faults(replaced(body, "{0, 0}", "{0, -1}"), {"negative"}));
}

TEST(Wgmma, ReadsLastUntilTheWait) {
  Rig rig("sm_90a", 128);
  std::string wait = "wgmma.wait_group.sync.aligned 0;";
  std::string reuse = "st.shared.b32 [$1], 0;";
  // Every element is 1.0.
  std::string body = ptx(std::string("st.shared.b32 [$1], 0x3c003c00;") + kFence + R"(
    bar.sync 0; wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {a, b, c, d}, $8, $8, 0, 1, 1, 0, 0;
    wgmma.commit_group.sync.aligned;)" +
                         wait + reuse + "st.global.b32 [$7], a;");
  EXPECT_EQ(rig.run(body), Words(128, std::bit_cast<uint32_t>(16.0F)));
  EXPECT_EQ(rig.device->statistics().matrixInstructions.at("wgmma.m64n8k16.f16"), 1U);
  EXPECT_TRUE(rig.faults(replaced(body, "aligned 0;", "aligned 1;"), {"race", "wgmma.mma_async"}));
  EXPECT_TRUE(rig.faults(replaced(body, wait + reuse), {"exits while a wgmma"}));
  EXPECT_TRUE(rig.faults(replaced(body, kFence), {"no fence.proxy.async"}));
  EXPECT_TRUE(rig.faults(replaced(body, "bar.sync 0;"), {"race"}));
  EXPECT_TRUE(rig.faults(replaced(body, "wgmma.fence.sync.aligned;"), {"wgmma.fence must"}));
  EXPECT_TRUE(rig.faults(replaced(body, "wgmma.mma_async", "@$6 wgmma.mma_async"), {"deadlock"}));
  EXPECT_TRUE(rig.faults(replaced(body, "$8, $8", "$8, $2"), {"the same in the whole warpgroup"}));
}

TEST(NamedBarrier, OrdersThoseWhoArriveBeforeThoseWhoWait) {
  Rig rig("sm_80");
  std::string body = ptx(R"(
    @$5 st.shared.b32 [$0], 7; @$6 bar.arrive 3, 64;
    @!$6 bar.sync 3, 64; @!$6 ld.shared.b32 word, [$0]; st.global.b32 [$7], word;)");
  EXPECT_EQ(rig.run(body)[63], 7U);
  EXPECT_TRUE(
      rig.faults(replaced(body, "arrive 3", "arrive 2"), {"deadlock", "barrier 3 has 1 of 2"}));
  EXPECT_TRUE(rig.faults(replaced(body, "sync 3, 64", "sync 3, 96"), {"96 threads here, but 64"}));
  EXPECT_TRUE(rig.faults(replaced(body, " 3, 64", " 16, 64"), {"barriers 0 to 15"}));
}

TEST(Cluster, ABlockOutlivesRemoteArrivals) {
  Rig rig("sm_90a");
  rig.blocks = 4;
  rig.launch.cluster = 2;
  std::string meet = "barrier.cluster.arrive; barrier.cluster.wait;";
  std::string body = ptx(kInitialize + meet + R"(
    setp.eq.b32 isLeader, %cluster_ctarank, 0; selp.b32 a, 1, 0, isLeader;
    mapa.shared::cluster.u32 b, $0, a;
    @$5 mbarrier.arrive.release.cluster.shared::cluster.b64 _, [b+2048];)" +
                         kWait + "st.global.b32 [$7], %clusterid.x;");
  EXPECT_EQ(rig.run(body), Words(64, 1));
  EXPECT_TRUE(rig.faults(replaced(body, kWait), {"exit"}));
  EXPECT_TRUE(
      rig.faults(replaced(body, meet, "bar.sync 0;"), {"race", "rank 1 in 'mbarrier.init"}));
  EXPECT_TRUE(
      rig.faults(replaced(body, "barrier.cluster.arrive;"), {"deadlock", "has not arrived"}));
  EXPECT_TRUE(rig.faults(replaced(body, "a, 1, 0", "a, 2, 0"), {"none has rank 2"}));
}

TEST(Setmaxnreg, MovesRegistersBetweenWarpgroups) {
  Rig rig("sm_90a", 384);
  std::string body = R"(
      %isProducer = icmp uge i32 %tid, 256
      br i1 %isProducer, label %producer, label %consumer
    producer:
      call void @llvm.nvvm.setmaxnreg.dec.sync.aligned.u32(i32 40)
      ret void
    consumer:
      call void @llvm.nvvm.setmaxnreg.inc.sync.aligned.u32(i32 232)
      store i32 1, ptr addrspace(1) %out.own)";
  EXPECT_TRUE(rig.faults(body, {"ptxas ignores setmaxnreg"}));
  rig.attributes = R"("nvvm.reqntid"="384")";
  EXPECT_EQ(rig.run(body)[255], 1U);
  EXPECT_TRUE(rig.faults(replaced(body, "232", "240"), {"deadlock", "72 more registers, and 56"}));
  EXPECT_TRUE(rig.faults(replaced(body, "i32 40", "i32 176"), {"has 168 registers"}));
  EXPECT_TRUE(rig.faults(ptx("setmaxnreg.dec.sync.aligned.u32 44;"), {"multiple of 8"}));
  EXPECT_TRUE(rig.faults(replaced(body, "256", "224"), {"deadlock"}));
}

TEST(Nvidia, ApproximateFunctionsFlushOnlyWhenAsked) {
  Rig rig("sm_80");
  auto compute = [&](const std::string &instruction) {
    return std::bit_cast<float>(rig.run(ptx(instruction + "; st.global.b32 [$7], a;"))[0]);
  };
  // The operands are -130 and 4.
  EXPECT_EQ(compute("ex2.approx.f32 a, 0fc3020000"), 0x1p-130F);
  EXPECT_EQ(compute("ex2.approx.ftz.f32 a, 0fc3020000"), 0);
  EXPECT_EQ(compute("rcp.approx.ftz.f32 a, 0f40800000"), 0.25F);
  EXPECT_EQ(compute("lg2.approx.f32 a, 0f40800000"), 2);
  EXPECT_EQ(compute("rsqrt.approx.f32 a, 0f40800000"), 0.5F);
  EXPECT_EQ(compute("tanh.approx.f32 a, 0fc3020000"), -1);
  EXPECT_EQ(compute("div.approx.f32 a, 0fc3020000, 0f40800000"), -32.5F);
}

TEST(Nvidia, EmptyAssemblyPassesTiedOperandsThrough) {
  EXPECT_EQ(Rig("sm_90a").run(R"(
    %pair = call {i32, i32} asm sideeffect "", "=r,=r,1,0,~{memory}"(i32 %tid, i32 5)
    %second = extractvalue {i32, i32} %pair, 1
    store i32 %second, ptr addrspace(1) %out.own)"),
            countTo(64));
}

TEST(Cluster, BlocksReachEachOthersSharedMemory) {
  Rig rig("sm_90a");
  rig.blocks = rig.launch.cluster = 2;
  std::string meet = R"(call void @llvm.nvvm.barrier.cluster.arrive()
                        call void @llvm.nvvm.barrier.cluster.wait()
                       )";
  std::string body = R"(
    %rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()
    %peer = xor i32 %rank, 1
    %remote = call ptr addrspace(7) @llvm.nvvm.mapa.shared.cluster(ptr addrspace(3) %shared.own, i32 %peer)
    store i32 %tid, ptr addrspace(7) %remote
    )" + meet + R"(%local = load i32, ptr addrspace(3) %shared.own
    %theirs = load i32, ptr addrspace(7) %remote
    %sum = add i32 %local, %theirs
    atomicrmw add ptr addrspace(1) %out.own, i32 %sum monotonic
  )";
  EXPECT_EQ(rig.run(body + meet)[5], 20U);
  EXPECT_TRUE(rig.faults(body, {"exit"}));
  EXPECT_TRUE(rig.faults(replaced(body, meet) + meet, {"race"}));
}

TEST(Nvidia, AssemblyConvertsFp8BothWays) {
  Rig rig("sm_89");
  auto convert = [&](const std::string &format) {
    // The operands are 1.5 and -2^20, which saturates.
    return rig.run(ptx(".reg .b16 pair; cvt.rn.satfinite." + format +
                       ".f32 pair, 0f3fc00000, 0fc9800000; cvt.rn.f16x2." + format +
                       " a, pair; st.global.b32 [$7], a;"))[0];
  };
  EXPECT_EQ(convert("e4m3x2"), 0x3e00df00U);
  EXPECT_EQ(convert("e5m2x2"), 0x3e00fb00U);
}
