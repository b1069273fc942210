// The last step, which ptxas and LLD both do from one file to another.

#include "Backend.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SaveAndRestore.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using namespace mlir::tile;

/// Whether this thread is inside LLD.
static thread_local bool isLinking = false;

// LLD begins by setting every `llvm::cl` option of the process back to its default, the host's
// included. The linker's --wrap sends that call here.
void resetOptions() asm("__real__ZN4llvm2cl25ResetAllOptionOccurrencesEv");
void resetOptionsOutsideLld() asm("__wrap__ZN4llvm2cl25ResetAllOptionOccurrencesEv");
void resetOptionsOutsideLld() {
  if (!isLinking)
    resetOptions();
}

static std::string contentsOf(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  return buffer ? (*buffer)->getBuffer().str() : "";
}

/// Gives `tool` the paths of its input and its output in a private folder, and returns the output.
static FailureOr<std::string>
throughFiles(StringRef input, Location location,
             function_ref<LogicalResult(const std::string &, const std::string &)> tool) {
  SmallString<128> folder;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("tile", folder))
    return emitError(location) << "cannot create a temporary folder: " << error.message();
  llvm::scope_exit cleanUp([&] { (void)llvm::sys::fs::remove_directories(folder); });
  std::string in = (folder + "/in").str(), out = (folder + "/out").str();
  if (std::error_code error = llvm::sys::writeFileWithEncoding(in, input))
    return emitError(location) << "cannot write " << in << ": " << error.message();
  if (failed(tool(in, out)))
    return failure();
  return contentsOf(out);
}

std::optional<std::string> mlir::tile::findPtxas() {
  std::string toolkit =
      llvm::sys::Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda") + "/bin";
  for (const SmallVector<StringRef, 1> &folders :
       {SmallVector<StringRef, 1>{toolkit}, SmallVector<StringRef, 1>()})
    if (llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName("ptxas", folders))
      return *path;
  return std::nullopt;
}

FailureOr<std::string> mlir::tile::assembleCubin(StringRef ptx, const Target &target,
                                                 Location location, std::string *log) {
  std::optional<std::string> ptxas = findPtxas();
  if (!ptxas)
    return emitError(location) << "a cubin needs the CUDA Toolkit's ptxas, which is neither in "
                                  "$CUDA_HOME/bin nor on the PATH; PTX needs no toolkit";
  return throughFiles(
      ptx, location, [&](const std::string &in, const std::string &out) -> LogicalResult {
        std::string logPath = out + ".log", message;
        std::array<std::optional<StringRef>, 3> redirects{StringRef(), logPath, logPath};
        int status = llvm::sys::ExecuteAndWait(
            *ptxas, {*ptxas, "--verbose", "--gpu-name", target.name, "-o", out, in}, std::nullopt,
            redirects, 0, 0, &message);
        if (status != 0)
          return emitError(location) << "ptxas failed: " << message << contentsOf(logPath);
        if (log)
          *log = contentsOf(logPath);
        return success();
      });
}

FailureOr<std::string> mlir::tile::linkHsaco(StringRef object, Location location) {
  return throughFiles(
      object, location, [&](const std::string &in, const std::string &out) -> LogicalResult {
        // LLD keeps its state in globals.
        static std::mutex mutex;
        std::scoped_lock lock(mutex);
        llvm::SaveAndRestore linking(isLinking, true);
        llvm::SaveAndRestore threads(llvm::parallel::strategy);
        std::string messages;
        llvm::raw_string_ostream stream(messages);
        lld::Result result = lld::lldMain(
            {"ld.lld", "--shared", "--threads=1", "--no-undefined", "-o", out.c_str(), in.c_str()},
            stream, stream, {{lld::Gnu, &lld::elf::link}});
        if (result.retCode != 0)
          return emitError(location) << "LLD failed: " << messages;
        return success();
      });
}
