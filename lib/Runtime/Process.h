// Runs a child process.

#ifndef TILE_LIB_RUNTIME_PROCESS_H
#define TILE_LIB_RUNTIME_PROCESS_H

#include <string>
#include <vector>

namespace mlir::tile::runtime {

struct ProcessResult {
  /// The exit status, or the negated number of the signal that ended the process.
  int status = 0;
  std::string output;
  std::string errors;
};

/// Runs `command`, without a shell, with `input` as its standard input, and waits for it.
ProcessResult runProcess(std::vector<std::string> command, std::string_view input);

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_PROCESS_H
