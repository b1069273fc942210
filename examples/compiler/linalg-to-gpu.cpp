// A compiler of its own that embeds the tile passes. It prints the host code of a linalg program,
// and writes the kernels of each function into a folder, as PTX or as an HSACO.
//
//   linalg-to-gpu examples/linalg.mlir sm_90a out

#include "tile/Compiler/Compiler.h"
#include "tile/Compiler/Pipeline.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static llvm::Error writeKernels(gpu::BinaryOp binary, StringRef folder) {
  auto object = cast<gpu::ObjectAttr>(binary.getObjects()[0]);
  bool isPtx = object.getFormat() == gpu::CompilationTarget::Assembly;
  std::string path = (folder + "/" + binary.getName() + (isPtx ? ".ptx" : ".hsaco")).str();
  return llvm::writeToOutput(path, [&](raw_ostream &file) {
    file << object.getObject().getValue();
    return llvm::Error::success();
  });
}

int main(int argc, char **argv) {
  if (argc != 4) {
    llvm::errs() << "usage: linalg-to-gpu FILE TARGET FOLDER\n";
    return 1;
  }
  DialectRegistry registry;
  tile::registerTileDialects(registry);
  MLIRContext context(registry);
  auto sources = std::make_shared<llvm::SourceMgr>();
  SourceMgrDiagnosticHandler handler(*sources, &context);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(argv[1], sources, &context);

  tile::PipelineOptions options;
  options.target = argv[2];
  PassManager passes(&context);
  passes.addPass(createCanonicalizerPass());
  tile::buildTilePipeline(passes, options);
  passes.addPass(createCSEPass());
  if (!module || failed(passes.run(*module)))
    return 1;

  llvm::ExitOnError exitOnError("linalg-to-gpu: ");
  for (auto binary : module->getOps<gpu::BinaryOp>())
    exitOnError(writeKernels(binary, argv[3]));
  for (Operation &op : *module->getBody())
    if (!isa<gpu::BinaryOp>(op))
      llvm::outs() << op << "\n";
}
