// NVIDIA's barrier in shared memory, which counts arrivals and bytes.

#ifndef TILE_SIMULATOR_MBARRIER_H
#define TILE_SIMULATOR_MBARRIER_H

#include "Clock.h"

#include <deque>
#include <functional>
#include <string>

namespace mlir::tile::sim {

class MBarrier {
public:
  /// Copies that signal the barrier when they land.
  struct Delivery {
    /// Writes the data, as an access of the given agent at the given time.
    std::function<void(Agent, Time)> land;
    int64_t bytes = 0;
    int arrivals = 0;
  };

  explicit MBarrier(Agent agent) : agent(agent) {}

  void initialize(uint64_t count);
  /// What arriving threads release into. Call it before `arrive` and `expectBytes`.
  Knowledge &currentPhase();
  void arrive(uint64_t count);
  void expectArrival() { ++pendingArrivals; }
  void expectBytes(uint64_t bytes);
  void enqueue(Delivery delivery);

  /// Whether the phase of this parity is over. Copies land here, once nothing else is missing.
  bool hasCompleted(bool parity);
  /// What the phases that are over pass on.
  const Knowledge &completedPhases() const { return completed; }
  bool parity() const { return oddPhase; }

  bool awaitsBytes() const;
  std::string describe() const;

private:
  void deliver();
  void completeIfDone();

  Agent agent;
  /// Counts phases, across initialisations.
  Time now = 1;
  bool oddPhase = false;
  int expectedArrivals = 0;
  int pendingArrivals = 0;
  int64_t pendingBytes = 0;
  std::deque<Delivery> inFlight;
  int arrivalsInFlight = 0;
  Knowledge current;
  Knowledge completed;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MBARRIER_H
