// The record that a stand-in driver keeps.

#ifndef TILE_TEST_STANDINS_LOG_H
#define TILE_TEST_STANDINS_LOG_H

#include <mutex>
#include <sstream>
#include <utility>

/// The lines that were logged since the last call. The text lasts until the next.
extern "C" const char *takeCudaLog();
extern "C" const char *takeHipLog();

class Log {
public:
  /// Adds a line of words.
  template <typename First, typename... Words>
  void add(const First &first, const Words &...words) {
    std::lock_guard lock(mutex);
    lines << first;
    ((lines << ' ' << words), ...);
    lines << '\n';
  }

  const char *take() {
    std::lock_guard lock(mutex);
    taken = std::exchange(lines, {}).str();
    return taken.c_str();
  }

private:
  std::mutex mutex;
  std::ostringstream lines;
  std::string taken;
};

#endif // TILE_TEST_STANDINS_LOG_H
