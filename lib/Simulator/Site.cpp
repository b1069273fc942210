#include "Site.h"

#include "Instructions/Instructions.h"

#include "llvm/Support/GlobPattern.h"

using namespace mlir::tile::sim;

namespace {
using InstructionSet = std::vector<std::pair<llvm::GlobPattern, const Instruction *>>;
} // namespace

static InstructionSet gather(std::initializer_list<InstructionTable> tables) {
  constexpr size_t kMaxAlternatives = 256;
  InstructionSet set;
  for (InstructionTable table : tables)
    for (const Instruction &row : table)
      set.emplace_back(cantFail(llvm::GlobPattern::create(row.pattern, kMaxAlternatives)), &row);
  return set;
}

const Instruction *mlir::tile::sim::findInstruction(Vendor vendor, std::string_view name) {
  static const InstructionSet nvidia =
      gather({commonInstructions(), nvidiaArithmeticInstructions(), nvidiaBarrierInstructions(),
              nvidiaCopyInstructions(), nvidiaMatrixInstructions(), nvidiaWarpInstructions()});
  static const InstructionSet amd =
      gather({commonInstructions(), amdArithmeticInstructions(), amdMatrixInstructions(),
              amdMemoryInstructions(), amdWaveInstructions()});
  for (const auto &[pattern, row] : vendor == Vendor::Nvidia ? nvidia : amd)
    if (pattern.match(name))
      return row;
  return nullptr;
}

bool Site::has(std::string_view word) const { return llvm::is_contained(words, word); }

std::string Site::describe() const {
  return "'" + name + "'" + (location.empty() ? "" : " at " + location);
}
