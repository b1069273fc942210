// Vector clocks, which tell whether one access happens before another.

#ifndef TILE_SIMULATOR_CLOCK_H
#define TILE_SIMULATOR_CLOCK_H

#include <algorithm>
#include <cstdint>
#include <vector>

namespace mlir::tile::sim {

/// Something whose accesses complete in order: a warp, the copies that signal one mbarrier, the
/// wgmmas of a warpgroup, or the bulk stores of a thread.
using Agent = uint16_t;

/// An agent's own count of its steps, from one.
using Time = uint32_t;

/// The time of a copy that has not landed, which no clock reaches.
constexpr Time kInFlight = UINT32_MAX;

/// A time for each agent.
class Clock {
public:
  Time operator[](Agent agent) const { return agent < times.size() ? times[agent] : 0; }

  void raise(Agent agent, Time time) {
    if (agent >= times.size())
      times.resize(agent + 1);
    times[agent] = std::max(times[agent], time);
  }

  /// Takes the later time of each agent.
  void join(const Clock &other) {
    times.resize(std::max(times.size(), other.times.size()));
    for (size_t i = 0; i < other.times.size(); ++i)
      times[i] = std::max(times[i], other.times[i]);
  }

  /// Takes the earlier time of each agent.
  void meet(const Clock &other) {
    times.resize(std::min(times.size(), other.times.size()));
    for (size_t i = 0; i < times.size(); ++i)
      times[i] = std::min(times[i], other.times[i]);
  }

  bool covers(const Clock &other) const {
    for (size_t i = 0; i < other.times.size(); ++i)
      if ((*this)[i] < other.times[i])
        return false;
    return true;
  }

private:
  std::vector<Time> times;
};

/// What synchronisation has told a warp, or what a barrier passes on.
struct Knowledge {
  /// The accesses that are over.
  Clock finished;
  /// Those that a proxy fence has also made visible to TMA and wgmma.
  Clock fenced;

  void join(const Knowledge &other) {
    finished.join(other.finished);
    fenced.join(other.fenced);
  }
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_CLOCK_H
