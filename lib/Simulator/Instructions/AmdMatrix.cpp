// AMD's MFMA instructions.

#include "Instructions/Amd.h"
#include "Instructions/Instructions.h"

using namespace mlir::tile::sim;

namespace {
struct Mfma {
  int side;
  int k;
  const Format &formatA;
  const Format &formatB;
  /// How many consecutive values of K a lane holds before the next lanes take their turn.
  int run;
};
} // namespace

/// Operands: A, B and C. `scale(operand, row or column, k)` multiplies an element of A or B.
template <typename Scale>
static void multiply(Step &step, const Mfma &mfma, Scale scale) {
  int side = mfma.side;
  int groups = kMaxLanes / side;
  int registers = side / groups;
  Matrix a(side, mfma.k), b(mfma.k, side), d(side, side);
  auto accumulator = [&](const Lane &lane, int reg) -> float & {
    return d((reg / 4 * groups + lane.index / side) * 4 + reg % 4, lane.index % side);
  };
  for (const Lane &lane : step.warp.lanes) {
    int across = lane.index % side;
    int element = 0;
    for (int first = lane.index / side * mfma.run; first < mfma.k; first += groups * mfma.run) {
      for (int k = first; k < first + mfma.run; ++k, ++element) {
        a(across, k) = mfma.formatA.decode(lane.operand(0), element) * scale(0, across, k);
        b(k, across) = mfma.formatB.decode(lane.operand(1), element) * scale(1, across, k);
      }
    }
    for (int reg = 0; reg < registers; ++reg)
      std::memcpy(&accumulator(lane, reg), lane.operand(2) + reg * sizeof(float), sizeof(float));
  }
  d.addProduct(a, b);
  for (Lane &lane : step.warp.lanes)
    for (int reg = 0; reg < registers; ++reg)
      lane.set(accumulator(lane, reg), reg * sizeof(float));
  step.countProduct("mfma", side, side, mfma.k, mfma.formatA.name);
}

static void multiplyPlain(Step &step) {
  const Site &site = step.site;
  if (step.first().integer(3) || step.first().integer(4) || step.first().integer(5))
    fault("the simulator does not know cbsz, abid and blgp other than zero");
  bool isBytes = site.has("fp8") || site.has("bf8");
  auto formatOf = [&](int operand) -> const Format & {
    if (isBytes)
      return amdByteFormat(step.grid.chip, site.words[3 + operand]);
    return *Format::find(site.name.find("bf16") == std::string::npos ? "f16" : "bf16");
  };
  int side = site.words[2].starts_with("16x") ? 16 : 32;
  int run = static_cast<int>(site.operands[0].size) / formatOf(0).bytes;
  multiply(step, {side, run * kMaxLanes / side, formatOf(0), formatOf(1), run},
           [](int, int, int) { return 1.0F; });
}

/// Operands after C: the formats of A and B, then for each the index of a byte and the word that
/// holds it. That byte of lane 16b + i is the exponent for block b of 32 in row or column i.
static void multiplyScaled(Step &step) {
  const Lane &first = step.first();
  auto formatOf = [&](int operand) -> const Format & {
    uint64_t code = first.integer(3 + operand);
    if (code > 1)
      fault("the simulator knows only the 8-bit formats 0 and 1, not {0}", code);
    return amdByteFormat(step.grid.chip, code ? "bf8" : "fp8");
  };
  // LLVM selects the instruction without scales when both are the constant zero.
  auto isAbsent = [&](int word) {
    return step.site.operands[word].isConstant && !first.integer(word);
  };
  bool hasScales = !isAbsent(6) || !isAbsent(8);
  std::array<std::array<float, kMaxLanes>, 2> scales{};
  for (const Lane &lane : step.warp.lanes) {
    for (int operand = 0; operand < 2; ++operand) {
      int exponent =
          std::to_integer<int>(lane.operand(6 + 2 * operand)[lane.integer(5 + 2 * operand) % 4]);
      scales[operand][lane.index] = !hasScales        ? 1
                                    : exponent == 255 ? NAN
                                                      : std::ldexp(1.0F, exponent - 127);
    }
  }
  multiply(step, {16, 128, formatOf(0), formatOf(1), 16},
           [&](int operand, int across, int k) { return scales[operand][k / 32 * 16 + across]; });
}

InstructionTable mlir::tile::sim::amdMatrixInstructions() {
  using enum Convergence;
  static constexpr Instruction kTable[] = {
      {"mfma.f32.{16x16x16,32x32x8}{f16,bf16.1k}", multiplyPlain, Warp},
      {"mfma.f32.{16x16x32,32x32x16}.{fp8,bf8}.{fp8,bf8}", multiplyPlain, Warp, 942},
      {"mfma.f32.{16x16x32,32x32x16}.{f16,bf16}", multiplyPlain, Warp, 950},
      {"mfma.scale.f32.16x16x128.f8f6f4.v8i32.v8i32", multiplyScaled, Warp, 950},
  };
  return kTable;
}
