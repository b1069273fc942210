// Runs kernels that are written as LLVM IR text on a simulator.

#ifndef TILE_TEST_UNIT_SIMULATOR_RIG_H
#define TILE_TEST_UNIT_SIMULATOR_RIG_H

#include "tile/Simulator/Simulator.h"

#include <gtest/gtest.h>

#include <numeric>

namespace mlir::tile::sim::test {

/// The module as bitcode. It gets the target's triple if it has none.
std::string assemble(const std::string &module, std::string_view target);

/// The contents of a file, given relative to the checkout.
std::string readSourceFile(const std::string &path);

/// Replaces `from` by `to`, to plant a fault. `from` must occur.
std::string replaced(std::string text, std::string_view from, std::string_view to = "");

/// Whether `run` throws a `runtime::Error` that contains each of `parts`.
testing::AssertionResult failsWith(const std::function<void()> &run,
                                   std::initializer_list<std::string_view> parts);

using Words = std::vector<uint32_t>;

/// 0, 1, 2 and so on.
inline Words countTo(size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

class Rig {
public:
  explicit Rig(std::string target, int threads = 64, int sharedBytes = 4096);

  /// Runs the kernel `@probe` with this body, and returns the output. The body sees `%in`, `%out`
  /// and `%tid`; the thread's own words `%in.own`, `%out.own` and `%shared.own`; `@shared`; and
  /// `%inMap` and `%outMap`, which take each buffer as rows of 32 words, in boxes of 8 rows.
  Words run(const std::string &body);

  /// Whether running the body throws an error that contains each of `parts`.
  testing::AssertionResult faults(const std::string &body,
                                  std::initializer_list<std::string_view> parts) {
    return failsWith([&] { run(body); }, parts);
  }

  template <typename T>
  runtime::DeviceAddress upload(const std::vector<T> &values) {
    runtime::DeviceAddress address = device->allocate(values.size() * sizeof(T));
    device->copyIn(address, std::as_bytes(std::span(values)));
    return address;
  }

  template <typename T>
  std::vector<T> download(runtime::DeviceAddress address, size_t count) {
    std::vector<T> values(count);
    device->copyOut(std::as_writable_bytes(std::span(values)), address);
    return values;
  }

  /// Loads a whole module for `launch`.
  std::unique_ptr<runtime::LoadedCode> load(const std::string &module);

  std::string target;
  std::unique_ptr<Simulator> device;
  runtime::Launch launch;
  uint32_t blocks = 1;
  Words input = countTo(1024);
  /// The output starts as zeros.
  size_t outputWords;
  /// The kernel's function attributes.
  std::string attributes;
};

} // namespace mlir::tile::sim::test

#endif // TILE_TEST_UNIT_SIMULATOR_RIG_H
