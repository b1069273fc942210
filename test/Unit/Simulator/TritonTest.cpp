// Products that Triton compiled. They witness the instructions of gfx950, for which AMD publishes
// no tables, and show that the checks accept real pipelined kernels.

#include "Operands.h"
#include "Rig.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace mlir::tile;
using namespace mlir::tile::sim::test;
using llvm::APFloat;

namespace {

struct Witness {
  std::string target;
  std::string element;
  const llvm::fltSemantics *format;
  /// Of AMD's matrix instruction.
  std::string side;
  /// What the statistics must show, so that the kernel does witness it.
  std::string matrixInstruction;
  std::vector<std::string> sharedAccesses;

  friend std::ostream &operator<<(std::ostream &stream, const Witness &witness) {
    return stream << witness.target << " " << witness.matrixInstruction;
  }
};

class Triton : public testing::TestWithParam<Witness> {};

} // namespace

static bool runPython(std::vector<llvm::StringRef> arguments) {
  arguments.insert(arguments.begin(), TILE_TRITON_PYTHON);
  return llvm::sys::ExecuteAndWait(TILE_TRITON_PYTHON, arguments) == 0;
}

TEST_P(Triton, ProductIsRight) {
  if (!runPython({"-c", "import importlib.util as u; raise SystemExit(not u.find_spec('triton'))"}))
    GTEST_SKIP() << "Triton is not installed for " TILE_TRITON_PYTHON;
  constexpr int kSize = 256;
  const Witness &witness = GetParam();
  llvm::SmallString<128> path;
  ASSERT_FALSE(llvm::sys::fs::createTemporaryFile("product", "ll", path));
  llvm::FileRemover remover(path);
  const char *script = TILE_SOURCE_DIR "/test/Unit/Simulator/Inputs/triton_matmul.py";
  ASSERT_TRUE(runPython(
      {script, witness.target, witness.element, witness.side, std::to_string(kSize), path}));
  std::string module = llvm::MemoryBuffer::getFile(path).get()->getBuffer().str();
  // Triton leaves out the proxy fence that PTX asks for between cp.async and wgmma.
  if (witness.target == "sm_90a")
    module = replaced(module, "tail call void @llvm.nvvm.wgmma.fence",
                      "call void @llvm.nvvm.fence.proxy.async()\ncall void @llvm.nvvm.wgmma.fence");

  Rig rig(witness.target);
  rig.launch.kernel = "product";
  std::istringstream(module.substr(1)) >> rig.launch.threads >> rig.launch.sharedBytes;
  Operand a(kSize, kSize, 1), b(kSize, kSize, 2);
  runtime::DeviceAddress left = rig.upload(encode(a.values, *witness.format));
  runtime::DeviceAddress right = rig.upload(encode(b.values, *witness.format));
  runtime::DeviceAddress result = rig.device->allocate(a.values.size() * sizeof(float));
  runtime::DeviceAddress noScratch = 0;
  std::array<void *, 5> parameters{&left, &right, &result, &noScratch, &noScratch};
  rig.load(module)->launch(0, 4, parameters, nullptr);

  std::vector<float> found = rig.download<float>(result, a.values.size());
  for (int i = 0; i < kSize * kSize; ++i)
    ASSERT_EQ(found[i], a.times(b, i / kSize, i % kSize)) << "at element " << i;
  const sim::Statistics &statistics = rig.device->statistics();
  EXPECT_TRUE(statistics.matrixInstructions.contains(witness.matrixInstruction));
  for (const std::string &kind : witness.sharedAccesses)
    EXPECT_TRUE(statistics.shared.contains(kind)) << kind;
}

static std::vector<Witness> witnesses() {
  std::vector<std::string> gfx950Accesses{"load.to.lds.b128", "ds.read.tr.b64"};
  return {
      {"gfx950", "fp16", &APFloat::IEEEhalf(), "16", "mfma.m16n16k32.f16", gfx950Accesses},
      {"gfx950", "bf16", &APFloat::BFloat(), "32", "mfma.m32n32k16.bf16", gfx950Accesses},
      {"gfx950", "fp8e4nv", &APFloat::Float8E4M3FN(), "16", "mfma.m16n16k128.e4m3", gfx950Accesses},
      {"gfx942", "fp16", &APFloat::IEEEhalf(), "16", "mfma.m16n16k16.f16", {}},
      {"sm_80", "fp16", &APFloat::IEEEhalf(), "0", "mma.m16n8k16.f16", {"ldmatrix.b128"}},
      {"sm_90a", "bf16", &APFloat::BFloat(), "0", "wgmma.m64n128k16.bf16", {"cp.async.b128"}},
  };
}

INSTANTIATE_TEST_SUITE_P(Witnesses, Triton, testing::ValuesIn(witnesses()), [](const auto &info) {
  return info.param.target + "_" + info.param.element;
});
