// What AMD's instructions have in common.

#ifndef TILE_SIMULATOR_INSTRUCTIONS_AMD_H
#define TILE_SIMULATOR_INSTRUCTIONS_AMD_H

#include "Instructions/Numbers.h"
#include "Step.h"

namespace mlir::tile::sim {

/// The format that "fp8" or "bf8" means on a chip: FNUZ on gfx942, OCP from gfx950 on.
inline const Format &amdByteFormat(const Chip &chip, std::string_view word) {
  bool isOcp = chip.generation >= 950;
  if (word == "fp8")
    return *Format::find(isOcp ? "e4m3" : "e4m3fnuz");
  return *Format::find(isOcp ? "e5m2" : "e5m2fnuz");
}

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_INSTRUCTIONS_AMD_H
