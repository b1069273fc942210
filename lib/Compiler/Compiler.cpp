#include "tile/Compiler/Compiler.h"

#include "Backend.h"
#include "Manifest.h"
#include "Report.h"
#include "tile/Compiler/Pipeline.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/IR/Threading.h"

using namespace mlir;
using namespace mlir::tile;

/// Writes what the runtime saw of a call into the function's argument attributes.
static LogicalResult specialize(func::FuncOp function, const runtime::Specialization &wanted) {
  Builder builder(function);
  if (wanted.placements.size() > function.getNumArguments() ||
      wanted.typicalShapes.size() > wanted.placements.size())
    return function.emitError() << "expected a specialization for " << function.getNumArguments()
                                << " arguments, found one for " << wanted.placements.size();
  for (auto [index, placement] : llvm::enumerate(wanted.placements)) {
    // A program on memrefs states its own layouts.
    auto type = dyn_cast<RankedTensorType>(function.getArgument(index).getType());
    if (index < wanted.typicalShapes.size())
      function.setArgAttr(index, TileDialect::kTypicalShapeAttr,
                          builder.getDenseI64ArrayAttr(wanted.typicalShapes[index]));
    function.setArgAttr(index, TileDialect::kAddressAlignmentAttr,
                        builder.getI64IntegerAttr(placement.addressAlignment));
    function.setArgAttr(index, TileDialect::kRowAlignmentAttr,
                        builder.getI64IntegerAttr(placement.rowAlignment));
    if (!type || placement.dense)
      continue;
    SmallVector<int64_t> strides(type.getRank(), ShapedType::kDynamic);
    if (placement.contiguousDim >= 0 && placement.contiguousDim < type.getRank())
      strides[placement.contiguousDim] = 1;
    function.setArgAttr(index, bufferization::BufferizationDialect::kBufferLayoutAttrName,
                        StridedLayoutAttr::get(function.getContext(), 0, strides));
  }
  return success();
}

/// Moves the kernel of each launch to a module of its own, with a copy of what the kernels share.
static SmallVector<gpu::GPUModuleOp> separateKernels(gpu::GPUModuleOp kernels,
                                                     MutableArrayRef<runtime::Launch> launches) {
  if (launches.empty())
    return {};
  SymbolTable symbols(kernels);
  llvm::MapVector<Operation *, int> places;
  for (runtime::Launch &launch : launches)
    launch.module = places.try_emplace(symbols.lookup(launch.kernel), places.size()).first->second;
  for (Operation *kernel : places.keys())
    kernel->remove();
  OpBuilder builder(kernels);
  return llvm::map_to_vector(places.keys(), [&](Operation *kernel) {
    auto part = cast<gpu::GPUModuleOp>(builder.clone(*kernels));
    part.getBody()->push_back(kernel);
    return part;
  });
}

namespace {

/// A copy of the source on its way to device code.
class Compilation {
public:
  Compilation(ModuleOp source, const CompileOptions &options)
      : target(findTarget(options.target)), options(options), module(source.clone()) {}

  /// Runs the pipeline, and shows each kernel to `inspect` while it is still a workgroup program.
  LogicalResult lower(function_ref<void(const Kernel &)> inspect = nullptr) {
    if (!target)
      return emitError(location()) << "expected one of the targets " << listTargets() << ", found '"
                                   << options.target << "'";
    if (failed(selectEntries()))
      return failure();
    PipelineOptions pipeline;
    pipeline.target = options.target;
    pipeline.schedule = options.schedule;
    pipeline.pipelineLoops = options.pipelineLoops;
    PassManager early(module->getContext()), late(module->getContext());
    addTensorStage(early);
    addWorkgroupStage(early, pipeline);
    addThreadStage(late, pipeline);
    // Users write the levels above. Thread code is all the emitter's, and ten times as long.
    late.enableVerifier(false);
    if (failed(early.run(*module)))
      return failure();
    if (inspect)
      module->walk([&](LaunchOp launch) { inspect(*Kernel::get(launch)); });
    if (failed(late.run(*module)))
      return failure();

    for (auto function : module->getOps<func::FuncOp>()) {
      if (!isEntry(function))
        continue;
      FailureOr<runtime::Entry> entry = translateToManifest(function);
      if (failed(entry))
        return failure();
      entries.push_back(std::move(*entry));
      // The conversion puts a function's kernels just before it.
      auto own = dyn_cast_or_null<gpu::GPUModuleOp>(function->getPrevNode());
      kernels.push_back(own && own->hasAttr(TileDialect::kTargetAttr) ? own : nullptr);
    }
    return success();
  }

  FailureOr<std::unique_ptr<DeviceModule>> translate(ArrayRef<gpu::GPUModuleOp> modules) {
    auto present = llvm::filter_to_vector(
        modules, [](gpu::GPUModuleOp kernels) { return kernels != nullptr; });
    return DeviceModule::translate(present, *target, location());
  }

  Location location() { return module->getLoc(); }

  const Target *target;
  std::vector<runtime::Entry> entries;
  /// For each entry. Null if it launches nothing.
  SmallVector<gpu::GPUModuleOp> kernels;

private:
  static bool isEntry(func::FuncOp function) {
    return function.isPublic() && !function.isExternal();
  }

  LogicalResult selectEntries() {
    if (llvm::none_of(module->getOps<func::FuncOp>(), isEntry))
      return emitError(location()) << "expected a public 'func.func' to compile, found none";
    func::FuncOp only;
    if (const std::optional<runtime::Specialization> &wanted = options.specialization) {
      only = module->lookupSymbol<func::FuncOp>(wanted->entry);
      if (!only || !isEntry(only))
        return emitError(location())
               << "expected a public function called '" << wanted->entry << "', found none";
      if (failed(specialize(only, *wanted)))
        return failure();
    }
    // What is not compiled stays as a declaration, in case something refers to it.
    for (auto function : module->getOps<func::FuncOp>())
      if (only ? function != only : !isEntry(function)) {
        function.eraseBody();
        function.setPrivate();
      }
    return success();
  }

  const CompileOptions &options;
  OwningOpRef<ModuleOp> module;
};

} // namespace

FailureOr<runtime::Artifact> mlir::tile::compile(ModuleOp source, const CompileOptions &options) {
  using runtime::CodeFormat;
  Compilation compilation(source, options);
  if (failed(compilation.lower()))
    return failure();
  bool nvidia = compilation.target->vendor == Vendor::Nvidia;
  CodeFormat format = options.format ? *options.format
                      : !nvidia      ? CodeFormat::Hsaco
                      : findPtxas()  ? CodeFormat::Cubin
                                     : CodeFormat::Ptx;
  if (format != CodeFormat::Bitcode && nvidia == (format == CodeFormat::Hsaco))
    return emitError(source.getLoc())
           << "expected a code format of " << options.target << ", found the other vendor's";

  SmallVector<std::pair<gpu::GPUModuleOp, std::string *>> jobs;
  for (auto [entry, kernels] : llvm::zip_equal(compilation.entries, compilation.kernels)) {
    runtime::Variant &variant = entry.variants.front();
    SmallVector<gpu::GPUModuleOp> parts = format == CodeFormat::Bitcode
                                              ? SmallVector<gpu::GPUModuleOp>{kernels}
                                              : separateKernels(kernels, variant.launches);
    variant.format = format;
    variant.modules.resize(parts.size());
    for (auto [part, code] : llvm::zip_equal(parts, variant.modules))
      jobs.emplace_back(part, &code);
  }
  auto generate = [&](std::pair<gpu::GPUModuleOp, std::string *> job) {
    FailureOr<std::unique_ptr<DeviceModule>> device = compilation.translate(job.first);
    if (failed(device))
      return failure();
    FailureOr<std::string> code = format == CodeFormat::Bitcode ? (*device)->bitcode()
                                  : format == CodeFormat::Ptx   ? (*device)->assembly()
                                                                : (*device)->binary();
    if (failed(code))
      return failure();
    *job.second = std::move(*code);
    return success();
  };
  if (failed(failableParallelForEach(source.getContext(), jobs, generate)))
    return failure();
  return runtime::Artifact{options.target, std::move(compilation.entries)};
}

FailureOr<std::string> mlir::tile::compileToFile(ModuleOp source, const CompileOptions &options,
                                                 Output output) {
  Compilation compilation(source, options);
  SmallVector<std::string> descriptions;
  auto describe = [&](const Kernel &kernel) {
    if (output == Output::Report)
      descriptions.push_back(describeKernel(kernel));
  };
  if (failed(compilation.lower(describe)))
    return failure();
  FailureOr<std::unique_ptr<DeviceModule>> device = compilation.translate(compilation.kernels);
  if (failed(device))
    return failure();
  if (output == Output::Llvm)
    return (*device)->llvmText();
  if (output != Output::Report)
    return output == Output::Assembly ? (*device)->assembly() : (*device)->binary();

  FailureOr<llvm::StringMap<std::string>> resources =
      describeResources(**device, *compilation.target, source.getLoc());
  if (failed(resources))
    return failure();
  std::string report;
  size_t next = 0;
  for (const runtime::Entry &entry : compilation.entries)
    for (const runtime::Launch &launch : entry.variants.front().launches) {
      report += "kernel " + launch.kernel + " for " + options.target + "\n";
      report += next < descriptions.size() ? descriptions[next++] : "";
      report += resources->contains(launch.kernel)
                    ? resources->lookup(launch.kernel)
                    : "  registers and spills: unknown without ptxas\n";
    }
  return report;
}
