// Runs an entry of an artifact on a device.
//
//   Executable executable(device, entry);
//   Call call(executable, arguments);
//   // Allocate call.resultShape(i) for each result, and call.workspaceBytes().
//   call.launch(results, workspace, stream);

#ifndef TILE_RUNTIME_EXECUTABLE_H
#define TILE_RUNTIME_EXECUTABLE_H

#include "tile/Runtime/TensorView.h"

#include <atomic>
#include <deque>
#include <functional>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <shared_mutex>

namespace mlir::tile::runtime {

/// Says whether a variant is right for the call in hand, and was tuned for it.
using VariantFilter = std::function<bool(const Variant &)>;

/// Compiles a variant, or throws. A cache may return one that it compiled for the same placements
/// and other shapes, if that passes the filter.
using Specializer = std::function<Variant(const Specialization &, const VariantFilter &)>;

/// How an error message about an argument begins, such as "grouped_mm: argument 'offs'". An
/// argument without a name goes by its position.
std::string describeArgument(const Entry &entry, std::span<const std::string> names, size_t index);

/// An entry on a device, with the variants that are known so far. It is safe to share among
/// threads.
class Executable {
public:
  /// Once this many variants exist for the same placements, any of them that is right will do.
  static constexpr int kMaxTunedVariants = 16;

  /// Without `specializer`, a call takes the best of the entry's variants that is right for it.
  /// Error messages use `argumentNames`, or else positions.
  Executable(Device &device, Entry entry, Specializer specializer = {},
             std::vector<std::string> argumentNames = {});

  /// The entry's name and types, without variants.
  const Entry &signature() const { return entry; }

  /// Copies of the variants that were given, followed by those that were compiled since.
  std::vector<Variant> variants() const;

private:
  friend class Call;

  struct Slot {
    Variant variant;
    /// What the compiler was asked for. It may have assumed less.
    Specialization request;
    /// The scalars, in order, that decide the preferences; that decide the checks and the sizes;
    /// and that the launches need besides.
    std::vector<ScalarId> tuningSteps, planningSteps, launchSteps;
    std::unique_ptr<LoadedCode> code;
    std::atomic<bool> loaded = false;
  };

  Slot &add(Variant variant, Specialization request);
  std::string describe(size_t argument) const {
    return describeArgument(entry, argumentNames, argument);
  }

  Device &device;
  int multiprocessors;
  Entry entry;
  Specializer specializer;
  std::vector<std::string> argumentNames;
  /// It only grows, so its elements never move.
  std::deque<Slot> slots;
  mutable std::shared_mutex slotsMutex;
  /// Held while compiling or loading, which leaves warm calls free to run.
  std::mutex coldMutex;
};

/// One call of an executable. Once its variant is loaded it takes no memory from the heap, unless
/// the function has dozens of kernels.
class Call {
public:
  /// Validates the arguments and finds a variant, compiling it if need be. The arguments must
  /// outlive the call. `beforeWaiting` runs if it must compile or load.
  Call(Executable &executable, std::span<const TensorView> arguments,
       const std::function<void()> &beforeWaiting = {});

  /// The variant that runs.
  const Variant &variant() const { return slot->variant; }

  /// The sizes of result number `index`.
  std::span<const int64_t> resultShape(size_t index) const { return resultShapes[index]; }

  /// The scratch memory that `launch` needs.
  size_t workspaceBytes() const { return values[variant().workspaceBytes]; }

  /// For hosts that can read an argument of `Variant::groupEnds`: throws unless its contents
  /// never decrease and lie within the rows.
  void checkGroupEnds(int argument, std::span<const int64_t> ends) const;

  /// Queues the kernels. Results are dense and fully aligned, and the workspace is aligned to 256
  /// bytes.
  void launch(std::span<const DeviceAddress> results, DeviceAddress workspace, Stream stream);

private:
  void checkArguments() const;
  bool isRight(const Variant &candidate) const;
  bool isTuned(const Variant &candidate, std::span<const ScalarId> steps);
  bool wasCompiledForShapes(const Executable::Slot &candidate) const;
  Executable::Slot *findVariant();
  Executable::Slot &compileVariant();
  void evaluate(const Variant &candidate, std::span<const ScalarId> steps,
                std::span<const DeviceAddress> results = {}, DeviceAddress workspace = 0,
                std::optional<Stream> stream = {});
  void encode(const TensorMap &map, EncodedTensorMap &encoded) const;

  std::array<std::byte, 16384> storage;
  std::pmr::monotonic_buffer_resource arena{storage.data(), storage.size()};
  Executable &executable;
  std::span<const TensorView> arguments;
  std::pmr::vector<Placement> placements{&arena};
  /// Of the scalars that were evaluated last.
  std::pmr::vector<int64_t> values{&arena};
  std::pmr::vector<std::pmr::vector<int64_t>> resultShapes{&arena};
  Executable::Slot *slot = nullptr;
};

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_EXECUTABLE_H
