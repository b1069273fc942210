#include "tile-c/Compiler.h"

#include "Errors.h"
#include "tile/Compiler/Compiler.h"
#include "tile/Dialect/TileDialect.h"
#include "tile/Runtime/Serialization.h"

#include "mlir/CAPI/Registration.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::capi;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Tile, tile, TileDialect)

void tileRegisterDialects(MlirDialectRegistry registry) { registerTileDialects(*unwrap(registry)); }

void tileRegisterPasses() { registerTilePasses(); }

static runtime::CodeFormat parseFormat(const std::string &name) {
  using enum runtime::CodeFormat;
  for (runtime::CodeFormat format : {Ptx, Cubin, Hsaco, Bitcode})
    if (runtime::formatName(format) == name)
      return format;
  throw runtime::Error("expected ptx, cubin, hsaco or bitcode, found '" + name + "'");
}

static CompileOptions readOptions(const TileCompileOptions &given) {
  CompileOptions options{.target = required(given.target, "a target"),
                         .schedule = given.schedule ? given.schedule : ""};
  if (given.code)
    options.format = parseFormat(given.code);
  if (given.specialization)
    options.specialization = runtime::parseSpecialization(given.specialization);
  return options;
}

static std::string compileText(StringRef text, const CompileOptions &options) {
  DialectRegistry registry;
  registerTileDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, "<source>"), SMLoc());
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  SourceMgrDiagnosticHandler handler(*sources, &context, stream);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  FailureOr<runtime::Artifact> artifact;
  if (module)
    artifact = compile(*module, options);
  if (failed(artifact))
    throw runtime::Error(diagnostics);
  return runtime::serialize(*artifact);
}

TileError *tileCompile(MlirStringRef source, const TileCompileOptions *options,
                       MlirStringCallback receive, void *userData) {
  return catching([&] {
    required(receive, "a callback");
    std::string artifact = compileText(unwrap(source), readOptions(*required(options, "options")));
    receive(wrap(StringRef(artifact)), userData);
  });
}
