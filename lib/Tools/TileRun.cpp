#include "tile/Tools/TileRun.h"

#include "Runner.h"
#include "tile/Compiler/Compiler.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::tile;
namespace cl = llvm::cl;

namespace {
/// Options exist only while one of these does, so tile-opt does not show them.
struct CommandLine {
  cl::OptionCategory category{"tile-run options"};
  cl::cat ours{category};

  cl::opt<std::string> source{cl::Positional, cl::desc("<source file>"), cl::init("-"), ours};
  cl::opt<std::string> target{"target", cl::desc("The chip, such as sm_90a or gfx942"),
                              cl::Required, ours};
  cl::opt<std::string> entry{"entry", cl::desc("The function to run (default: each)"), ours};
  cl::opt<std::string> schedule{"schedule", cl::desc("Fields of #tile.schedule"), ours};
  cl::opt<bool> pipelineLoops{"pipeline-loops",
                              cl::desc("Overlap copies with arithmetic (the default)"),
                              cl::init(true), ours};
  cl::opt<DeviceChoice> device{
      "device", cl::desc("Where to run (default: a GPU if one can run the target)"),
      cl::values(
          clEnumValN(DeviceChoice::Gpu, "gpu", "A GPU"),
          clEnumValN(DeviceChoice::Simulator, "sim", "The simulator"),
          clEnumValN(DeviceChoice::Reference, "reference", "The CPU reference, with no kernels")),
      ours};
  cl::list<std::string> inputs{"input", cl::desc("A .npy file, or 'random', for the next argument"),
                               ours};
  cl::list<std::string> outputs{"output", cl::desc("A .npy file for the next result"), ours};
  cl::list<int> groups{"groups", cl::desc("The rows of each group"), cl::CommaSeparated, ours};
  cl::list<std::string> shapes{"shape", cl::desc("The sizes of a random argument"),
                               cl::value_desc("ARG:4x5"), ours};
  cl::list<std::string> places{"place", cl::desc("How to store an argument"),
                               cl::value_desc("ARG:offset=N,pad=N,transpose"), ours};
  cl::opt<unsigned> seed{"seed", cl::desc("Chooses the random arguments"), ours};
  cl::opt<bool> check{"check", cl::desc("Compare the results with the CPU reference"), ours};
  cl::opt<double> tolerance{"tolerance", cl::desc("The error that --check allows an element"),
                            ours};
  cl::opt<bool> bench{"bench", cl::desc("Time the call on a GPU"), ours};
  cl::opt<bool> counters{"counters", cl::desc("Simulate, and count instructions and conflicts"),
                         ours};
  cl::opt<unsigned> guardBytes{"guard-bytes", cl::desc("Checked bytes around each buffer"), ours};

  RunOptions options() const {
    RunOptions options{.target = target,
                       .schedule = schedule,
                       .entry = entry,
                       .device = device,
                       .inputs = {{inputs.begin(), inputs.end()},
                                  {shapes.begin(), shapes.end()},
                                  {places.begin(), places.end()},
                                  {groups.begin(), groups.end()},
                                  seed},
                       .outputs = {outputs.begin(), outputs.end()},
                       .check = check,
                       .bench = bench,
                       .counters = counters,
                       .pipelineLoops = pipelineLoops};
    if (tolerance.getNumOccurrences())
      options.tolerance = tolerance;
    if (guardBytes.getNumOccurrences())
      options.guardBytes = guardBytes;
    return options;
  }
};
} // namespace

static LogicalResult runFile(StringRef path, const RunOptions &options) {
  std::string message;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(path, &message);
  if (!file)
    throw runtime::Error(message);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(file), SMLoc());

  DialectRegistry registry;
  registerTileDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  return module ? runModule(*module, options) : failure();
}

int tile::tileRunMain(int argc, char **argv) {
  CommandLine commandLine;
  cl::HideUnrelatedOptions(commandLine.category);
  cl::ParseCommandLineOptions(argc, argv, "Compiles a tile program and runs it\n");
  std::string message;
  try {
    return failed(runFile(commandLine.source, commandLine.options()));
  } catch (const runtime::Error &error) {
    message = error.what();
  } catch (const std::bad_alloc &) {
    message = "the tensors do not fit in memory";
  }
  llvm::outs().flush();
  llvm::WithColor::error(llvm::errs(), "tile-run") << message << "\n";
  return 1;
}
