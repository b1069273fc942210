// mlir-opt with the tile dialect, and with --emit a compiler. Under the name tile-run it runs
// files, and under the name tile-lsp-server it serves editors.

#include "tile/Compiler/Compiler.h"
#include "tile/Runtime/Device.h"
#include "tile/Runtime/Serialization.h"
#include "tile/Target/Target.h"
#include "tile/Tools/TileRun.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::tile;
namespace cl = llvm::cl;

namespace {

enum class Emit : uint8_t { Mlir, Ptx, Cubin, Hsaco, Asm, Llvm, Report, Artifact };

struct Flags {
  cl::OptionCategory category{"Compiling to device code"};
  cl::opt<std::string> target{"target", cl::desc("The chip, such as sm_90a or gfx942"),
                              cl::cat(category)};
  cl::opt<Emit> emit{
      "emit", cl::desc("Compile, after any passes that are given, and write"), cl::cat(category),
      cl::values(clEnumValN(Emit::Ptx, "ptx", "NVIDIA's PTX"),
                 clEnumValN(Emit::Cubin, "cubin", "a cubin, by the CUDA Toolkit's ptxas"),
                 clEnumValN(Emit::Hsaco, "hsaco", "an AMD code object"),
                 clEnumValN(Emit::Asm, "asm", "AMD's ISA, or PTX"),
                 clEnumValN(Emit::Llvm, "llvm", "the LLVM IR that the back end is given"),
                 clEnumValN(Emit::Report, "report",
                            "each kernel's schedule, resources and bank conflicts"),
                 clEnumValN(Emit::Artifact, "artifact", "code and a manifest, for the runtime"))};
  cl::opt<std::string> schedule{"schedule",
                                cl::desc("Fields of #tile.schedule for products that have none"),
                                cl::cat(category)};
  cl::opt<bool> pipelineLoops{"pipeline-loops",
                              cl::desc("Overlap copies with arithmetic (the default)"),
                              cl::init(true), cl::cat(category)};
  cl::opt<std::string> specialize{
      "specialize", cl::desc("Compile one entry for the call that this JSON describes"),
      cl::cat(category)};
  cl::opt<runtime::CodeFormat> code{
      "code", cl::desc("The code in an artifact"), cl::cat(category),
      cl::values(clEnumValN(runtime::CodeFormat::Ptx, "ptx", "for the driver to compile"),
                 clEnumValN(runtime::CodeFormat::Cubin, "cubin", "for one NVIDIA architecture"),
                 clEnumValN(runtime::CodeFormat::Hsaco, "hsaco", "for one AMD chip"),
                 clEnumValN(runtime::CodeFormat::Bitcode, "bitcode", "for the simulator"))};
};

} // namespace

static LogicalResult fail(const Twine &message) {
  llvm::WithColor::error(llvm::errs(), "tile-opt") << message << "\n";
  return failure();
}

static FailureOr<CompileOptions> readOptions(const Flags &flags) {
  const Target *target = findTarget(flags.target);
  if (!target)
    return fail("--target: expected one of " + listTargets() + ", found '" + flags.target + "'");
  bool nvidia = target->vendor == Vendor::Nvidia;
  if (nvidia ? flags.emit == Emit::Hsaco : flags.emit == Emit::Ptx || flags.emit == Emit::Cubin)
    return fail("--emit: expected " + Twine(nvidia ? "ptx or cubin" : "asm or hsaco") + " for " +
                target->name + ", found the other vendor's format");
  CompileOptions options{
      .target = flags.target, .schedule = flags.schedule, .pipelineLoops = flags.pipelineLoops};
  if (flags.code.getNumOccurrences())
    options.format = flags.code;
  try {
    if (!flags.specialize.empty())
      options.specialization = runtime::parseSpecialization(flags.specialize);
  } catch (const runtime::Error &error) {
    return fail(Twine("--specialize: ") + error.what());
  }
  return options;
}

static FailureOr<std::string> compileModule(ModuleOp module, const CompileOptions &options,
                                            Emit emit) {
  if (emit == Emit::Artifact) {
    FailureOr<runtime::Artifact> artifact = compile(module, options);
    if (failed(artifact))
      return failure();
    return runtime::serialize(*artifact);
  }
  return compileToFile(module, options,
                       emit == Emit::Report                         ? Output::Report
                       : emit == Emit::Llvm                         ? Output::Llvm
                       : emit == Emit::Cubin || emit == Emit::Hsaco ? Output::Binary
                                                                    : Output::Assembly);
}

static LogicalResult compileFile(StringRef input, StringRef output, DialectRegistry &registry,
                                 const Flags &flags) {
  FailureOr<CompileOptions> options = readOptions(flags);
  if (failed(options))
    return failure();
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> buffer = openInputFile(input, &error);
  if (!buffer)
    return fail(error);
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(buffer), SMLoc());

  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  MLIRContext context(registry);
  context.allowUnregisteredDialects(config.shouldAllowUnregisteredDialects());
  context.printOpOnDiagnostic(false);
  SourceMgrDiagnosticHandler handler(*sources, &context);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  auto passes = PassManager::on<ModuleOp>(&context, PassManager::Nesting::Implicit);
  if (!module || failed(applyPassManagerCLOptions(passes)) ||
      failed(config.setupPassPipeline(passes)) || failed(passes.run(*module)))
    return failure();
  FailureOr<std::string> bytes = compileModule(*module, *options, flags.emit);
  if (failed(bytes))
    return failure();
  // This writes a temporary file and renames it, so a failure leaves any earlier output whole.
  llvm::Error written = llvm::writeToOutput(output, [&](raw_ostream &stream) {
    stream << *bytes;
    return llvm::Error::success();
  });
  return written ? fail(llvm::toString(std::move(written))) : success();
}

int main(int argc, char **argv) {
  StringRef name = llvm::sys::path::filename(argv[0]);
  if (name == "tile-run") {
    llvm::InitLLVM init(argc, argv);
    return tileRunMain(argc, argv);
  }

  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerAllGPUToLLVMIRTranslations(registry);
  registerTileDialects(registry);
  if (name == "tile-lsp-server")
    return asMainReturnCode(MlirLspServerMain(argc, argv, registry));
  registerAllPasses();
  registerTilePasses();
  Flags flags;
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "Tile MLIR optimiser and compiler\n", registry);
  if (flags.emit != Emit::Mlir) {
    llvm::InitLLVM init(argc, argv);
    return asMainReturnCode(compileFile(input, output, registry, flags));
  }
  if (flags.target.getNumOccurrences() || flags.schedule.getNumOccurrences())
    return asMainReturnCode(fail("--target and --schedule need --emit; to see IR, give them to a "
                                 "pass, as in --tile-pipeline=target=sm_90a"));
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}
