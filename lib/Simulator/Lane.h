// One thread of a kernel, which runs on a stack of its own from one site to the next.

#ifndef TILE_SIMULATOR_LANE_H
#define TILE_SIMULATOR_LANE_H

#include "Site.h"

#include <cstring>

namespace mlir::tile::sim {

class Lane;

/// A kernel as host code. `parameters` points at each parameter's value.
using KernelEntry = void (*)(Lane *lane, void *const *parameters);

/// The threads' stacks, which outlive a launch because mapping them is slow.
class StackPool {
public:
  /// The most that a kernel's frame may take.
  static constexpr size_t kFrameBytes = size_t{896} * 1024;

  StackPool() = default;
  StackPool(const StackPool &) = delete;
  StackPool &operator=(const StackPool &) = delete;
  ~StackPool();

  std::span<std::byte> operator[](size_t index);

private:
  std::vector<std::byte *> tops;
};

class Lane {
public:
  /// In the warp.
  int index = 0;
  /// In the block.
  int thread = 0;
  /// Where the lane waits, or null once it has exited.
  const Site *site = nullptr;
  std::span<std::byte> stack;

  /// Runs the kernel up to its first site.
  void start(KernelEntry entry, void *const *parameters);
  /// Runs on to the next site.
  void resume();
  /// What the kernel calls at a site. A null site is an instruction whose predicate is false.
  static void yield(Lane *lane, const Site *site, std::byte *buffer);

  const std::byte *operand(size_t number) const { return buffer + site->operands[number].offset; }

  template <typename T>
  T get(size_t number) const {
    T value;
    std::memcpy(&value, operand(number), sizeof(T));
    return value;
  }

  /// An integer or pointer operand of any width, extended with zeros.
  uint64_t integer(size_t number) const {
    switch (site->operands[number].size) {
    case 1:
      return get<uint8_t>(number);
    case 2:
      return get<uint16_t>(number);
    case 4:
      return get<uint32_t>(number);
    default:
      return get<uint64_t>(number);
    }
  }

  /// There is room for eight bytes even if the result is narrower or absent.
  std::byte *result() { return buffer + site->result.offset; }

  template <typename T>
  void set(T value, size_t byteOffset = 0) {
    std::memcpy(result() + byteOffset, &value, sizeof(T));
  }

private:
  /// The side that is not running: the lane's context or the scheduler's.
  void *suspended = nullptr;
  std::byte *buffer = nullptr;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_LANE_H
