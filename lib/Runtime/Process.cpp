#include "Process.h"

#include "Support.h"

#include <cstring>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir::tile;
using namespace mlir::tile::runtime;

namespace {
/// A file in memory. Unlike a pipe it never blocks, and unlike a temporary file it needs no
/// writable folder.
class MemoryFile {
public:
  explicit MemoryFile(std::string_view contents = {}) {
    if (descriptor < 0 ||
        pwrite(descriptor, contents.data(), contents.size(), 0) != std::ssize(contents))
      fail("cannot create a file in memory: ", std::strerror(errno));
  }
  MemoryFile(const MemoryFile &) = delete;
  ~MemoryFile() { close(descriptor); }

  std::string contents() const {
    std::string bytes(lseek(descriptor, 0, SEEK_END), '\0');
    if (pread(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
      fail("cannot read a file in memory: ", std::strerror(errno));
    return bytes;
  }

  const int descriptor = memfd_create("tile", MFD_CLOEXEC);
};
} // namespace

ProcessResult runtime::runProcess(std::vector<std::string> command, std::string_view input) {
  MemoryFile in(input), out, errors;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  Finally destroyActions([&] { posix_spawn_file_actions_destroy(&actions); });
  posix_spawn_file_actions_adddup2(&actions, in.descriptor, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.descriptor, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor, STDERR_FILENO);

  std::vector<char *> words;
  for (std::string &word : command)
    words.push_back(word.data());
  words.push_back(nullptr);
  pid_t child = 0;
  if (int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ))
    fail("cannot run ", command[0], ": ", std::strerror(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR)
      fail("cannot wait for ", command[0], ": ", std::strerror(errno));
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), out.contents(),
          errors.contents()};
}
