// AMD's approximate functions, conversions and byte permutation.

#include "Instructions/Amd.h"
#include "Instructions/Instructions.h"

using namespace mlir::tile::sim;

/// These instructions flush subnormal numbers in every mode.
static void approximate(Step &step) {
  auto *function = findSpecialFunction(step.site.words[0]);
  step.map(
      [&](Lane &lane) { return flushSubnormal(function(flushSubnormal(lane.get<float>(0)))); });
}

static void takeMedian(Step &step) {
  step.map([](Lane &lane) {
    auto a = lane.get<float>(0), b = lane.get<float>(1), c = lane.get<float>(2);
    if (std::isnan(a) || std::isnan(b) || std::isnan(c))
      return std::fmin(std::fmin(a, b), c);
    return std::clamp(c, std::min(a, b), std::max(a, b));
  });
}

static void permuteBytes(Step &step) {
  step.map([](Lane &lane) {
    uint64_t bytes = lane.integer(0) << 32 | lane.integer(1);
    uint32_t result = 0;
    for (int i = 0; i < 4; ++i) {
      uint64_t selector = lane.integer(2) >> 8 * i & 0xff;
      // Selectors 8 to 11 spread the sign of a 16-bit half; 12 gives zeros, and the rest ones.
      uint64_t byte = selector < 8    ? bytes >> 8 * selector
                      : selector < 12 ? -(bytes >> (16 * (selector - 8) + 15) & 1)
                                      : -uint64_t{selector > 12};
      result |= (byte & 0xff) << 8 * i;
    }
    return result;
  });
}

/// Operands: four packed values, and the index of a value or of a pair.
static void widenBytes(Step &step) {
  const Format &format = amdByteFormat(step.grid.chip, step.site.words.back());
  int count = static_cast<int>(step.site.result.size / sizeof(float));
  step.forEachLane([&](Lane &lane) {
    for (int i = 0; i < count; ++i)
      lane.set(format.decode(lane.operand(0), (static_cast<int>(lane.integer(1)) * count + i) % 4),
               i * sizeof(float));
  });
}

/// Operands: two values, the word that takes them, and whether they go to its upper half.
static void narrowToBytes(Step &step) {
  const Format &format = amdByteFormat(step.grid.chip, step.site.words[2]);
  step.map([&](Lane &lane) {
    uint32_t pair =
        format.encode(lane.get<float>(0), false) | format.encode(lane.get<float>(1), false) << 8;
    auto old = lane.get<uint32_t>(2);
    return lane.integer(3) ? (old & 0xffff) | pair << 16 : (old & 0xffff0000) | pair;
  });
}

InstructionTable mlir::tile::sim::amdArithmeticInstructions() {
  static constexpr Instruction kTable[] = {
      {"{exp2,log,rcp,rsq,sqrt}.f32", approximate},
      {"fmed3.f32", takeMedian},
      {"perm", permuteBytes},
      {"cvt{,.pk}.f32.{fp8,bf8}", widenBytes, Convergence::None, 942},
      {"cvt.pk.{fp8,bf8}.f32", narrowToBytes, Convergence::None, 942},
  };
  return kTable;
}
