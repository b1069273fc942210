#include "tile/Target/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir::tile;

constexpr int kKiB = 1024;

/// From the CUDA programming guide's table of compute capabilities.
static Target ampere(llvm::StringRef name, int sharedKiB, Throughput throughput) {
  std::array<BankPhases, 3> phases{{{32, {}}, {32, {16}}, {32, {8, 16}}}};
  return {.name = name,
          .vendor = Vendor::Nvidia,
          .lanes = 32,
          // The driver keeps one KiB for each block.
          .sharedBytes = (sharedKiB - 1) * kKiB,
          .multiprocessorSharedBytes = sharedKiB * kKiB,
          .registerFile = 512,
          .registers = 255,
          .shared = {.reads = phases, .writes = phases, .readsMatrices = true},
          .instructions = {mmaSyncInstruction("mma_sync", 2), scalarInstruction(32)},
          .asyncCopyBytes = 4,
          .throughput = throughput};
}

static Target withFp8(Target target, Fp8Family family, const MatrixInstruction &instruction) {
  target.fp8 = family;
  target.saturatesToFp8 = target.vendor == Vendor::Nvidia;
  target.instructions.insert(std::prev(target.instructions.end()), instruction);
  return target;
}

static Target hopper() {
  Target target = ampere("sm_90a", 228, {132, 2048, 128, 43, 1750});
  target.shared.writesMatrices = true;
  target.instructions.insert(target.instructions.begin(), wgmmaInstruction("wgmma", 2, kRow));
  target.hasTensorCopies = true;
  target = withFp8(target, Fp8Family::Ocp, wgmmaInstruction("wgmma_fp8", 1, kRow));
  return withFp8(target, Fp8Family::Ocp, wgmmaInstruction("wgmma_fp8_m64", 1, kColumn));
}

static Target cdna(llvm::StringRef name, int chiplets, Throughput throughput) {
  BankPhases halves{32, {32}}, quarters{32, {16, 32}}, eighths{32, {8, 16, 32}};
  // Lanes 0-3 go with 20-23, 4-7 with 16-19, and so on.
  BankPhases crossed{32, {4 | 16, 8, 32}};
  return {.name = name,
          .vendor = Vendor::Amd,
          .lanes = 64,
          .sharedBytes = 64 * kKiB,
          .multiprocessorSharedBytes = 64 * kKiB,
          .registerFile = 512,
          .registers = 512,
          .shared = {.reads = {halves, quarters, crossed}, .writes = {halves, quarters, eighths}},
          .instructions = {mfmaInstruction("mfma_16x16x16", 16, 2), scalarInstruction(64)},
          .chiplets = chiplets,
          .throughput = throughput};
}

static Target cdna4() {
  Target target = cdna("gfx950", 8, {256, 2048, 64, 40, 2700});
  target.sharedBytes = target.multiprocessorSharedBytes = 160 * kKiB;
  target.shared.reads[1] = {64, {32}};
  // Lanes 0-3, 12-15 and 20-27 go together.
  target.shared.reads[2] = {64, {4 | 8 | 16, 32}};
  target.shared.readsTransposed = true;
  target.instructions.insert(target.instructions.begin(), mfmaInstruction("mfma_16x16x32", 32, 2));
  target.asyncCopyBytes = 16;
  target.asyncCopiesAreLinear = true;
  return withFp8(target, Fp8Family::Ocp, mfmaInstruction("mfma_16x16x128_fp8", 128, 1));
}

static llvm::ArrayRef<Target> allTargets() {
  static const std::array targets{
      ampere("sm_80", 164, {108, 1024, 64, 32, 1250}),
      ampere("sm_86", 100, {84, 512, 128, 24, 400}),
      withFp8(ampere("sm_89", 100, {142, 512, 128, 24, 330}), Fp8Family::Ocp,
              mmaSyncInstruction("mma_sync_fp8", 1)),
      hopper(),
      cdna("gfx90a", 1, {104, 512, 64, 32, 800}),
      withFp8(cdna("gfx942", 8, {304, 1024, 64, 32, 2100}), Fp8Family::Fnuz,
              mfmaInstruction("mfma_16x16x32_fp8", 32, 1)),
      cdna4(),
  };
  return targets;
}

const Target *mlir::tile::findTarget(llvm::StringRef name) {
  const Target *found = llvm::find_if(allTargets(), [&](auto &row) { return row.name == name; });
  return found == allTargets().end() ? nullptr : found;
}

std::string mlir::tile::listTargets() {
  return llvm::join(llvm::map_range(allTargets(), [](auto &row) { return row.name; }), ", ");
}

const MatrixInstruction *Target::findInstruction(llvm::StringRef instruction) const {
  const auto *found = llvm::find_if(instructions, [&](auto &i) { return i.name == instruction; });
  return found == instructions.end() ? nullptr : found;
}

int Target::sharedBytesFor(int blocks) const {
  return multiprocessorSharedBytes / blocks - (multiprocessorSharedBytes - sharedBytes);
}

int Target::registersFor(int warps) const {
  constexpr int kFiles = 4, kGranule = 8;
  int share = registerFile / llvm::divideCeilSigned(warps, kFiles);
  return std::min(registers, share / kGranule * kGranule);
}
