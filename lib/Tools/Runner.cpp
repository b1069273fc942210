#include "Runner.h"

#include "Npy.h"
#include "tile/Compiler/Compiler.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Runtime/Gpu.h"
#include "tile/Runtime/Types.h"
#include "tile/Simulator/Simulator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::runtime;
using llvm::formatv;
using llvm::outs;

/// More than this would keep the simulator or the reference busy for hours.
static constexpr double kMaxMultiplyAddsOnCpu = 0x1p40;

static std::optional<ElementType> elementTypeOf(Type type) {
  return parseElementType(llvm::to_string(getElementTypeOrSelf(type)));
}

/// Nothing unless all the types are tensors that the runtime knows.
static std::optional<std::vector<runtime::TensorType>> tensorTypes(TypeRange types) {
  std::vector<runtime::TensorType> converted;
  for (Type type : types) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    std::optional<ElementType> element = elementTypeOf(type);
    if (!tensor || !element)
      return std::nullopt;
    std::vector<int64_t> shape = tensor.getShape();
    std::replace(shape.begin(), shape.end(), ShapedType::kDynamic, kDynamic);
    converted.push_back({*element, shape});
  }
  return converted;
}

static std::string listTypes(ArrayRef<ReferenceTensor> tensors) {
  return llvm::join(llvm::map_range(tensors,
                                    [](const ReferenceTensor &tensor) {
                                      return typeName(tensor.type.element, tensor.type.shape);
                                    }),
                    ", ");
}

/// That of the narrowest type that the function rounds to on the way.
static double toleranceOfRoundings(func::FuncOp function) {
  double tolerance = 0;
  function.walk([&](Operation *op) {
    if (isa<arith::TruncFOp, EpilogueShuffleOp, QuantizeOp>(op) &&
        !llvm::all_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>))
      if (std::optional<ElementType> element = elementTypeOf(op->getResult(0).getType()))
        tolerance = std::max(tolerance, defaultTolerance(*element));
  });
  return tolerance;
}

/// A GPU's matrix units keep fewer bits than f32 while they add up a step of fp8 products.
static double toleranceOfMatrixUnits(func::FuncOp function) {
  return llvm::any_of(function.getArgumentTypes(),
                      [](Type type) { return getElementTypeOrSelf(type).isFloat(8); })
             ? 0x1p-7
             : 0;
}

/// Leaves every file, or none.
static void writeOutputs(ArrayRef<std::string> paths, ArrayRef<ReferenceTensor> results) {
  std::vector<std::unique_ptr<llvm::ToolOutputFile>> files;
  for (auto [path, result] : llvm::zip(paths, results)) {
    std::string message;
    if (!files.emplace_back(openOutputFile(path, &message)))
      throw Error(message);
    llvm::raw_fd_ostream &out = files.back()->os();
    writeNpy(out, result);
    out.flush();
    if (std::error_code error = out.error()) {
      out.clear_error();
      throw Error("cannot write " + path + ": " + error.message());
    }
  }
  for (const auto &file : files)
    file->keep();
}

namespace {
/// Unwinds once a diagnostic has been given.
struct Diagnosed {};

class Runner {
public:
  Runner(ModuleOp module, const RunOptions &options) : module(module), options(options) {}

  void run();

private:
  SmallVector<func::FuncOp> chooseFunctions();
  void chooseDevice();
  Artifact compileWith(std::optional<Specialization> specialization);
  Entry entryOf(func::FuncOp function);
  void runFunction(func::FuncOp function);
  std::vector<ReferenceTensor> reference(func::FuncOp function, const Inputs &inputs);
  void check(func::FuncOp function, const Inputs &inputs, ArrayRef<ReferenceTensor> results);
  void bench(GuardedCall &call, double multiplyAdds);
  void printCounters();

  Device &device() { return gpu ? static_cast<Device &>(*gpu) : *simulator; }

  ModuleOp module;
  const RunOptions &options;
  Gpu *gpu = nullptr;
  std::unique_ptr<sim::Simulator> simulator;
};
} // namespace

SmallVector<func::FuncOp> Runner::chooseFunctions() {
  SmallVector<func::FuncOp> chosen;
  SmallVector<StringRef> names;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic() || function.isExternal())
      continue;
    names.push_back(function.getName());
    if (options.entry.empty() || options.entry == function.getName())
      chosen.push_back(function);
  }
  if (names.empty())
    throw Error("expected a public function, found none");
  std::string choices = llvm::join(names, ", ");
  if (chosen.empty())
    throw Error("--entry: expected one of " + choices + ", found '" + options.entry + "'");
  if (chosen.size() > 1 && !(options.inputs.files.empty() && options.outputs.empty()))
    throw Error("--input and --output need an --entry, one of " + choices);
  return chosen;
}

void Runner::chooseDevice() {
  if (options.device == DeviceChoice::Reference) {
    if (options.check || options.bench || options.counters)
      throw Error(
          "--device=reference runs no kernels, which rules out --check, --bench and --counters");
    outs() << "device: the CPU reference\n";
    return;
  }
  std::string whyNot = "--device=sim was given";
  if (options.device != DeviceChoice::Simulator && !options.counters)
    gpu = findGpu(options.target, whyNot);
  if (gpu) {
    outs() << "device: " << gpu->name() << "\n";
    return;
  }
  simulator = sim::createSimulator(options.target);
  if (options.device == DeviceChoice::Gpu || options.bench)
    throw Error((options.bench ? "--bench" : "--device=gpu") +
                (" needs a GPU that runs " + options.target + ", but " + whyNot));
  outs() << "device: simulator of " << options.target;
  if (options.device == DeviceChoice::Any && !options.counters)
    outs() << " (" << whyNot << ")";
  outs() << "\n";
}

Artifact Runner::compileWith(std::optional<Specialization> specialization) {
  FailureOr<Artifact> artifact =
      compile(module, {.target = options.target,
                       .format = gpu ? gpu->requiredFormat(options.target) : CodeFormat::Bitcode,
                       .specialization = std::move(specialization),
                       .schedule = options.schedule,
                       .pipelineLoops = options.pipelineLoops});
  if (failed(artifact))
    throw Diagnosed();
  return std::move(*artifact);
}

/// A function on tensors is compiled later, for its arguments. Any other is compiled now, since
/// only the compiler knows which of its arguments are results.
Entry Runner::entryOf(func::FuncOp function) {
  auto arguments = tensorTypes(function.getArgumentTypes());
  auto results = tensorTypes(function.getResultTypes());
  if (arguments && results)
    return {function.getName().str(), *arguments, *results};
  if (!gpu && !simulator) {
    emitError(function.getLoc(), "--device=reference needs a function on tensors");
    throw Diagnosed();
  }
  if (options.check && llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<MemRefType>)) {
    emitError(function.getLoc(), "--check needs a function on tensors, since one on memrefs has no "
                                 "reference; use --input and --output");
    throw Diagnosed();
  }
  for (Entry &entry : compileWith(std::nullopt).entries)
    if (entry.name == function.getName())
      return std::move(entry);
  throw Error("the compiler gave no code for " + function.getName().str());
}

std::vector<ReferenceTensor> Runner::reference(func::FuncOp function, const Inputs &inputs) {
  auto results = runReference(module, function.getName(), inputs.tensors);
  if (failed(results))
    throw Diagnosed();
  return std::move(*results);
}

void Runner::check(func::FuncOp function, const Inputs &inputs, ArrayRef<ReferenceTensor> results) {
  std::vector<ReferenceTensor> expected = reference(function, inputs);
  for (auto [index, found, wanted] : llvm::enumerate(results, expected)) {
    double tolerance = options.tolerance.value_or(
        std::max({defaultTolerance(wanted.type.element), toleranceOfRoundings(function),
                  gpu ? toleranceOfMatrixUnits(function) : 0}));
    Comparison comparison = compareTensors(found, wanted, tolerance);
    outs() << formatv("result {0}: relative error {1:e1}, {2}\n", index, comparison.relativeError,
                      comparison.mismatch.empty() ? "ok" : "WRONG");
    if (!comparison.mismatch.empty())
      throw Error(formatv("{0}: result {1}: {2}", function.getName(), index, comparison.mismatch));
  }
}

void Runner::bench(GuardedCall &call, double multiplyAdds) {
  // Filling this much empties the L2 cache, and keeps the GPU busy while the host launches.
  constexpr size_t kEvictorBytes = 512 << 20;
  DeviceAddress evictor = gpu->allocate(kEvictorBytes);
  std::array<double, 25> times;
  for (double &time : times) {
    gpu->fill(evictor, std::byte(0), kEvictorBytes, /*stream=*/nullptr);
    time = gpu->time([&] { call.launch(); }, /*stream=*/nullptr);
  }
  gpu->free(evictor);
  llvm::sort(times);
  double median = times[times.size() / 2];
  outs() << formatv("time: {0:f1} us (median of {1}, best {2:f1})", median, times.size(), times[0]);
  if (multiplyAdds > 0)
    outs() << formatv(", {0:f0} TFLOP/s", 2e-6 * multiplyAdds / median);
  outs() << "\n";
}

void Runner::printCounters() {
  for (const auto &[name, count] : simulator->statistics().matrixInstructions)
    outs() << name << ": " << count << " instructions\n";
  for (const auto &[kind, traffic] : simulator->statistics().shared)
    outs() << formatv("shared {0}: {1} accesses, {2} cycles, {3} from conflicts\n", kind,
                      traffic.accesses, traffic.cycles, traffic.conflictCycles);
}

void Runner::runFunction(func::FuncOp function) {
  Entry entry = entryOf(function);
  if (!options.outputs.empty() && options.outputs.size() != entry.results.size())
    throw Error(formatv("{0}: expected an --output for each of {1} results, found {2}", entry.name,
                        entry.results.size(), options.outputs.size()));
  Inputs inputs = makeInputs(function, entry, options.inputs);
  if ((options.check || !gpu) && inputs.multiplyAdds > kMaxMultiplyAddsOnCpu)
    throw Error(formatv("{0}: the simulator and --check take up to {1:e1} multiply-adds, but this "
                        "call has {2:e1}; choose fewer rows with --groups",
                        entry.name, kMaxMultiplyAddsOnCpu, inputs.multiplyAdds));

  if (options.device == DeviceChoice::Reference)
    return writeOutputs(options.outputs, reference(function, inputs));

  Specializer specializer;
  if (entry.variants.empty())
    specializer = [&](const Specialization &specialization, const VariantFilter &) {
      return compileWith(specialization).entries.at(0).variants.at(0);
    };
  Executable executable(device(), std::move(entry), specializer);
  GuardedCall call(device(), executable, inputs.tensors, inputs.storage,
                   options.guardBytes.value_or(gpu ? 4096 : 0));
  call.launch();
  std::vector<ReferenceTensor> results = call.finish();
  outs() << formatv("{0}: ({1}) -> ({2})\n", function.getName(), listTypes(inputs.tensors),
                    listTypes(results));
  outs().flush();
  if (options.check)
    check(function, inputs, results);
  if (options.bench)
    bench(call, inputs.multiplyAdds);
  writeOutputs(options.outputs, results);
}

void Runner::run() {
  if (options.counters && (options.bench || options.device == DeviceChoice::Gpu))
    throw Error("--counters needs the simulator, which rules out --bench and --device=gpu");
  SmallVector<func::FuncOp> functions = chooseFunctions();
  chooseDevice();
  outs().flush();
  for (func::FuncOp function : functions)
    runFunction(function);
  if (options.counters)
    printCounters();
}

LogicalResult tile::runModule(ModuleOp module, const RunOptions &options) {
  try {
    Runner(module, options).run();
    return success();
  } catch (const Diagnosed &) {
    return failure();
  }
}
