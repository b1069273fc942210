#include "Chip.h"

#include "Fault.h"

#include <algorithm>
#include <bit>

using namespace mlir::tile::sim;

static constexpr Chip kChips[] = {
    {"sm_80", Vendor::Nvidia, 80, 32, 163 * 1024}, {"sm_86", Vendor::Nvidia, 86, 32, 99 * 1024},
    {"sm_89", Vendor::Nvidia, 89, 32, 99 * 1024},  {"sm_90a", Vendor::Nvidia, 90, 32, 227 * 1024},
    {"gfx90a", Vendor::Amd, 910, 64, 64 * 1024},   {"gfx942", Vendor::Amd, 942, 64, 64 * 1024},
    {"gfx950", Vendor::Amd, 950, 64, 160 * 1024},
};

const Chip &Chip::named(std::string_view name) {
  std::string known;
  for (const Chip &chip : kChips) {
    if (chip.name == name)
      return chip;
    known.append(known.empty() ? "" : ", ").append(chip.name);
  }
  fault("the simulator has no target '{0}'; expected one of {1}", name, known);
}

static constexpr unsigned kBankBytes = 4;
static constexpr unsigned kMaxBanks = 64;
static constexpr unsigned kMaxPhases = 8;

/// Lanes conflict only with the others of their phase. A phase is a run of lanes that could fill
/// the banks, except in AMD's 16-byte reads, which mix groups of four lanes.
static unsigned phaseOf(unsigned lane, unsigned lanesInPhase, bool mixesQuads) {
  if (!mixesQuads)
    return lane / lanesInPhase;
  static constexpr uint8_t kPhasesOfEight[] = {0, 1, 2, 3, 1, 0, 3, 2};
  static constexpr uint8_t kPhasesOfSixteen[] = {0, 1, 1, 0, 1, 0, 0, 1};
  unsigned quad = lane % 32 / 4;
  return lane / 32 * 4 + (lanesInPhase == 8 ? kPhasesOfEight[quad] : kPhasesOfSixteen[quad]);
}

void Chip::countBankCycles(bool isWrite, unsigned width, LaneMask lanes,
                           const LaneAddresses &addresses, SharedTraffic &traffic) const {
  bool isAmdRead = vendor == Vendor::Amd && !isWrite;
  unsigned banks = isAmdRead && generation >= 950 && width >= 8 ? 64 : 32;
  // Accesses are aligned, so two of them share either all of their banks or none.
  unsigned unitBytes = std::max(width, kBankBytes);
  unsigned slots = banks * kBankBytes / unitBytes;

  // Each slot of each phase has a list of the lanes that want different units from it.
  constexpr int8_t kEnd = -1;
  std::array<int8_t, size_t{kMaxPhases} * kMaxBanks> first;
  first.fill(kEnd);
  std::array<int8_t, kMaxLanes> next;
  std::array<unsigned, kMaxPhases> cycles{};
  for (; lanes; lanes &= lanes - 1) {
    int lane = std::countr_zero(lanes);
    unsigned phase = phaseOf(lane, slots, isAmdRead && width == 16);
    unsigned unit = addresses[lane] / unitBytes;
    int8_t &head = first[phase * kMaxBanks + unit % slots];
    unsigned depth = 1;
    int8_t other = head;
    for (; other != kEnd && addresses[other] / unitBytes != unit; other = next[other])
      ++depth;
    if (other != kEnd)
      continue;
    next[lane] = head;
    head = static_cast<int8_t>(lane);
    cycles[phase] = std::max(cycles[phase], depth);
  }

  ++traffic.accesses;
  for (unsigned count : cycles) {
    traffic.cycles += count;
    traffic.conflictCycles += count ? count - 1 : 0;
  }
}
