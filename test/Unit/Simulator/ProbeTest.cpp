// NVIDIA's instructions, against what an H100 did with the same kernels.

#include "Rig.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SHA256.h"

using namespace mlir::tile;
using namespace mlir::tile::sim::test;

namespace {

/// A line of probes.txt.
struct Probe {
  std::string name, kernel, mask, bits, cluster, tensorMap, arguments, digest;

  friend std::ostream &operator<<(std::ostream &stream, const Probe &probe) {
    return stream << probe.name;
  }
};

class H100 : public testing::TestWithParam<Probe> {};

} // namespace

static std::vector<Probe> readProbes() {
  std::istringstream table(readSourceFile("test/Unit/Simulator/Inputs/probes.txt"));
  std::vector<Probe> probes;
  for (std::string line; std::getline(table, line);) {
    if (line.starts_with('#'))
      continue;
    Probe &p = probes.emplace_back();
    std::istringstream(line) >> p.name >> p.kernel >> p.mask >> p.bits >> p.cluster >>
        p.tensorMap >> p.arguments >> p.digest;
  }
  return probes;
}

static uint64_t number(llvm::StringRef text) { return std::stoull(text.str(), nullptr, 0); }

TEST_P(H100, WroteTheSameBytes) {
  constexpr size_t kBytes = 32768;
  constexpr int kThreads = 128;
  const Probe &probe = GetParam();
  std::string module = readSourceFile("test/Unit/Simulator/Inputs/probes.ll");
  Rig rig("sm_90a", kThreads, kBytes + 8);
  runtime::DeviceAddress in = rig.device->allocate(kBytes);
  runtime::DeviceAddress out = rig.upload(std::vector<uint8_t>(kBytes));

  uint32_t mask = number(probe.mask);
  uint32_t bits = number(probe.bits);
  std::vector<void *> parameters{&in, &mask, &bits};
  rig.launch.kernel = "fill";
  rig.load(module)->launch(0, kBytes / 4 / kThreads, parameters, nullptr);

  parameters = {&in, &out};
  runtime::EncodedTensorMap map;
  if (probe.tensorMap != "-") {
    auto fields = llvm::to_vector(llvm::split(probe.tensorMap, ','));
    rig.device->encode({2,
                        3,
                        fields[0] == "in" ? in : out,
                        {101, 30, 3},
                        {256, 8192},
                        {static_cast<uint32_t>(number(fields[1])), 20, 2},
                        static_cast<int>(number(fields[2]))},
                       map);
    parameters.push_back(&map);
  }
  std::vector<uint64_t> arguments;
  if (probe.arguments != "-")
    llvm::transform(llvm::split(probe.arguments, ','), std::back_inserter(arguments), number);
  for (uint64_t &argument : arguments)
    parameters.push_back(&argument);
  rig.launch.kernel = probe.kernel;
  rig.launch.cluster = std::stoi(probe.cluster);
  rig.load(module)->launch(0, rig.launch.cluster, parameters, nullptr);

  auto digest = llvm::SHA256::hash(rig.download<uint8_t>(out, kBytes));
  EXPECT_EQ(llvm::toHex(digest, /*LowerCase=*/true).substr(0, 16), probe.digest);
}

INSTANTIATE_TEST_SUITE_P(Probes, H100, testing::ValuesIn(readProbes()),
                         [](const auto &info) { return info.param.name; });
