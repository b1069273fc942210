// Turns a GPU kernel into a host function that yields to the simulator at each site.

#ifndef TILE_SIMULATOR_RETARGET_RETARGET_H
#define TILE_SIMULATOR_RETARGET_RETARGET_H

#include "Program.h"

#include "llvm/IR/IRBuilder.h"

namespace mlir::tile::sim {

/// The symbol of `Lane::yield`.
constexpr llvm::StringLiteral kYieldSymbol = "tile.sim.yield";

/// Moves the body of `source` into a new function of type `KernelEntry`, and fills in `kernel`.
llvm::Function *retarget(llvm::Function &source, const Chip &chip, Kernel &kernel);

/// Rewrites calls, masked accesses and block copies as plain instructions.
void expandCompoundOperations(llvm::Function &function);

/// Rewrites structures as their fields, which the code generator handles far faster.
void splitStructures(llvm::Function &function);

/// Builds the code by which a thread yields at a site.
class SiteBuilder : public llvm::IRBuilder<> {
public:
  SiteBuilder(llvm::Function &entry, const Chip &chip, Kernel &kernel);

  /// Adds a site and returns its result, if `resultType` is given and not void. A thread skips the
  /// site when `predicate` is false. Throws if the chip or the simulator lacks the instruction.
  llvm::Value *createSite(llvm::StringRef name, llvm::ArrayRef<llvm::Value *> operands = {},
                          llvm::Type *resultType = nullptr, llvm::Value *predicate = nullptr);

  /// Adds a site that reads `type` from an address, or writes `value` to it. `space` is "shared",
  /// "global" or "generic".
  llvm::Value *createRead(llvm::StringRef space, llvm::Value *address, llvm::Type *type,
                          uint64_t alignment, llvm::Value *predicate = nullptr);
  void createWrite(llvm::StringRef space, llvm::Value *address,
                   llvm::ArrayRef<llvm::Value *> values, uint64_t alignment,
                   llvm::Value *predicate = nullptr);

  const Chip &chip;

private:
  llvm::Value *slotAt(uint32_t offset);

  Kernel &kernel;
  llvm::Function &entry;
  llvm::AllocaInst *buffer;
  uint32_t bufferBytes = 0;
  std::map<std::string, const Instruction *> instructions;
};

/// Builds the sites for a call of inline assembly, and returns its result.
llvm::Value *translateAssembly(SiteBuilder &builder, llvm::CallInst &call);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_RETARGET_RETARGET_H
