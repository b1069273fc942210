#include "MBarrier.h"

#include "Fault.h"

using namespace mlir::tile::sim;

/// PTX's limit on both counts.
static constexpr int kMaxCount = (1 << 20) - 1;

void MBarrier::initialize(uint64_t count) {
  if (count < 1 || count > kMaxCount)
    fault("an mbarrier expects 1 to {0} arrivals, not {1}", kMaxCount, count);
  if (!inFlight.empty())
    fault("the mbarrier is initialised again while copies that signal it are in flight");
  expectedArrivals = pendingArrivals = static_cast<int>(count);
  pendingBytes = 0;
  oddPhase = false;
  current = completed = {};
}

Knowledge &MBarrier::currentPhase() {
  // A thread that comes to a phase with no arrival missing can only mean the next one.
  if (pendingArrivals == 0)
    deliver();
  return current;
}

void MBarrier::arrive(uint64_t count) {
  if (count > static_cast<uint64_t>(pendingArrivals))
    fault("too many arrivals: {0} more at an mbarrier that {1}", count, describe());
  pendingArrivals -= static_cast<int>(count);
  completeIfDone();
}

void MBarrier::expectBytes(uint64_t bytes) {
  if (bytes > kMaxCount || pendingBytes + static_cast<int64_t>(bytes) > kMaxCount)
    fault("an mbarrier expects at most {0} bytes, not {1}", kMaxCount, pendingBytes + bytes);
  pendingBytes += static_cast<int64_t>(bytes);
}

void MBarrier::enqueue(Delivery delivery) {
  arrivalsInFlight += delivery.arrivals;
  inFlight.push_back(std::move(delivery));
}

bool MBarrier::hasCompleted(bool parity) {
  if (parity == oddPhase && pendingArrivals <= arrivalsInFlight)
    deliver();
  return parity != oddPhase;
}

void MBarrier::deliver() {
  for (Time phase = now; phase == now && !inFlight.empty(); inFlight.pop_front()) {
    const Delivery &delivery = inFlight.front();
    delivery.land(agent, now);
    pendingBytes -= delivery.bytes;
    arrivalsInFlight -= delivery.arrivals;
    arrive(delivery.arrivals);
  }
}

void MBarrier::completeIfDone() {
  if (pendingArrivals != 0 || pendingBytes != 0)
    return;
  current.finished.raise(agent, now++);
  completed = current;
  oddPhase = !oddPhase;
  pendingArrivals = expectedArrivals;
}

bool MBarrier::awaitsBytes() const {
  return std::ranges::any_of(inFlight, [](const Delivery &delivery) { return delivery.bytes; });
}

std::string MBarrier::describe() const {
  return llvm::formatv("lacks {0} of {1} arrivals and {2} bytes in a phase of parity {3}",
                       pendingArrivals, expectedArrivals, pendingBytes, int{oddPhase});
}
