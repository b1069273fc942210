// The places where a kernel's threads stop and leave the work to the simulator.
//
// Arithmetic and control flow run as host code. At anything else (a memory access, a vendor's
// intrinsic, a line of inline assembly) a thread writes its operands into a buffer and yields. The
// scheduler then executes the instruction once for all the lanes of the warp that wait there.

#ifndef TILE_SIMULATOR_SITE_H
#define TILE_SIMULATOR_SITE_H

#include "Chip.h"

namespace mlir::tile::sim {

class Step;

/// Who must have reached an instruction before it executes.
enum class Convergence : uint8_t {
  None,
  /// The lanes in the mask that is the first operand, unless they have exited.
  Mask,
  /// The warp's lanes that have not exited.
  LiveLanes,
  /// All of the warp's lanes.
  Warp,
  /// All lanes of four warps.
  Warpgroup,
};

/// A row of an instruction set.
struct Instruction {
  /// A glob for the name, in which underscores have become dots and an intrinsic has lost its
  /// prefix. One row then serves an intrinsic and the assembly that it stands for.
  const char *pattern;
  void (*execute)(Step &);
  Convergence convergence = Convergence::None;
  /// The first `Chip::generation` that has it.
  int since = 0;
};

/// The row for an instruction's name, or null.
const Instruction *findInstruction(Vendor vendor, std::string_view name);

/// One instruction in a kernel.
struct Site {
  /// Where a value lies in the thread's buffer. Operands follow each other without gaps.
  struct Slot {
    uint32_t offset = 0;
    uint32_t size = 0;
    bool isConstant = false;
  };

  const Instruction *instruction = nullptr;
  std::string name;
  /// The parts of the name between its dots.
  std::vector<std::string> words;
  /// "file:line:column", if the module has it.
  std::string location;
  std::vector<Slot> operands;
  /// The fields of a structure follow each other without gaps.
  Slot result;
  /// What a load or store claims of its address.
  uint64_t alignment = 1;
  /// Of diverged lanes, those at the site of least order go first. That makes them meet again.
  uint32_t order = 0;

  /// The site's rows in the statistics, once it has run.
  mutable SharedTraffic *traffic = nullptr;
  mutable uint64_t *matrixCount = nullptr;

  bool has(std::string_view word) const;
  std::string describe() const;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_SITE_H
