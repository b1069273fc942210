// The instruction sets. In each table the first matching row counts.

#ifndef TILE_SIMULATOR_INSTRUCTIONS_INSTRUCTIONS_H
#define TILE_SIMULATOR_INSTRUCTIONS_INSTRUCTIONS_H

#include "Site.h"

namespace mlir::tile::sim {

using InstructionTable = std::span<const Instruction>;

/// LLVM's own memory and control instructions.
InstructionTable commonInstructions();

InstructionTable nvidiaArithmeticInstructions();
InstructionTable nvidiaBarrierInstructions();
InstructionTable nvidiaCopyInstructions();
InstructionTable nvidiaMatrixInstructions();
InstructionTable nvidiaWarpInstructions();

InstructionTable amdArithmeticInstructions();
InstructionTable amdMatrixInstructions();
InstructionTable amdMemoryInstructions();
InstructionTable amdWaveInstructions();

/// Executes a hint, which changes no result.
inline void ignore(Step &) {}

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_INSTRUCTIONS_INSTRUCTIONS_H
