// NVIDIA's approximate functions, conversions and byte permutation.

#include "Instructions/Instructions.h"
#include "Instructions/Numbers.h"
#include "Step.h"

using namespace mlir::tile::sim;

static void approximate(Step &step) {
  auto *function = findSpecialFunction(step.site.words[0]);
  bool flushes = step.site.has("ftz");
  step.map([&](Lane &lane) {
    auto x = lane.get<float>(0);
    return flushes ? flushSubnormal(function(flushSubnormal(x))) : function(x);
  });
}

static void divide(Step &step) {
  bool flushes = step.site.has("ftz");
  bool isApproximate = step.site.has("approx");
  auto flush = [&](float x) { return flushes ? flushSubnormal(x) : x; };
  step.map([&](Lane &lane) {
    float a = flush(lane.get<float>(0));
    float b = flush(lane.get<float>(1));
    // The approximation multiplies by a reciprocal, which is zero for the largest divisors.
    return flush(isApproximate && std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b);
  });
}

static void permuteBytes(Step &step) {
  step.map([](Lane &lane) {
    uint64_t bytes = lane.integer(0) | lane.integer(1) << 32;
    uint32_t result = 0;
    for (int i = 0; i < 4; ++i) {
      uint64_t selector = lane.integer(2) >> 4 * i;
      uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
      result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
  });
}

/// The narrow formats that a conversion names, destination first.
static std::vector<const Format *> conversionFormats(const Site &site) {
  std::vector<const Format *> formats;
  for (llvm::StringRef word : site.words) {
    word.consume_back("x2");
    (void)(word.consume_front("ff2") || word.consume_front("f2"));
    if (const Format *format = Format::find(word))
      formats.push_back(format);
  }
  if (site.has("to"))
    std::ranges::reverse(formats);
  return formats;
}

/// Converts one or two f32 values, or a packed pair. The first of two goes to the upper half.
static void convert(Step &step) {
  std::vector<const Format *> formats = conversionFormats(step.site);
  const Format &to = *formats[0];
  const Format *from = formats.size() > 1 ? formats[1] : nullptr;
  int count = from ? 2 : static_cast<int>(step.site.operands.size());
  bool saturates = to.bytes == 1 || step.site.has("satfinite");
  step.map([&](Lane &lane) {
    uint32_t packed = 0;
    for (int i = 0; i < count; ++i) {
      float value = from ? from->decode(lane.operand(0), i) : lane.get<float>(count - 1 - i);
      uint32_t nan = (1U << (8 * to.bytes - 1)) - 1;
      packed |= (std::isnan(value) ? nan : to.encode(value, saturates)) << 8 * to.bytes * i;
    }
    return packed;
  });
}

InstructionTable mlir::tile::sim::nvidiaArithmeticInstructions() {
  static constexpr Instruction kTable[] = {
      {"{ex2,lg2,rcp,rsqrt,sqrt,tanh,sin,cos}.approx{,.ftz}.{f,f32}", approximate},
      {"{rcp,sqrt}{,.rn}{,.ftz}.{f,f32}", approximate},
      {"div.{approx,full,rn}{,.ftz}{,.f,.f32}", divide},
      {"prmt{,.b32}", permuteBytes},
      {"{ff2f16x2,ff2bf16x2,f2f16,f2bf16}.rn{,.satfinite}", convert},
      {"cvt.rn{,.satfinite}.{f16,bf16}{,x2}.f32", convert},
      {"{ff,f16x2}.to.{e4m3,e5m2}x2.rn", convert, Convergence::None, 89},
      {"{e4m3,e5m2}x2.to.f16x2.rn", convert, Convergence::None, 89},
      {"cvt.rn.satfinite.{e4m3,e5m2}x2.{f32,f16x2}", convert, Convergence::None, 89},
      {"cvt.rn.f16x2.{e4m3,e5m2}x2", convert, Convergence::None, 89},
  };
  return kTable;
}
