#include "Program.h"

#include "Fault.h"
#include "Retarget/Retarget.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;
using namespace mlir::tile;
using sim::fault;

static void check(Error error) {
  if (error)
    fault("the simulator cannot load the code: {0}", toString(std::move(error)));
}

template <typename T>
static T check(Expected<T> value) {
  check(value.takeError());
  return std::move(*value);
}

static void verify(const Module &module) {
  std::string problems;
  raw_string_ostream stream(problems);
  if (verifyModule(module, &stream))
    fault("the simulator cannot load an invalid module: {0}", problems);
}

static std::unique_ptr<orc::LLJIT> createJit() {
  static const bool lacksHostTarget =
      InitializeNativeTarget() || InitializeNativeTargetAsmPrinter();
  if (lacksHostTarget)
    fault("the simulator needs an LLVM with a back end for this host");
  orc::JITTargetMachineBuilder host = check(orc::JITTargetMachineBuilder::detectHost());
  // Optimising would take longer than most runs.
  host.setCodeGenOptLevel(CodeGenOptLevel::None);
  // The bf16 conversions of x86 flush subnormal numbers.
  if (host.getTargetTriple().isX86())
    host.addFeatures({"-avx512bf16", "-avxneconvert"});
  auto jit = check(orc::LLJITBuilder()
                       .setJITTargetMachineBuilder(std::move(host))
                       .setPlatformSetUp(orc::setUpInactivePlatform)
                       .create());
  check(jit->getMainJITDylib().define(orc::absoluteSymbols(
      {{jit->mangleAndIntern(sim::kYieldSymbol),
        {orc::ExecutorAddr::fromPtr(&sim::Lane::yield), JITSymbolFlags::Exported}}})));
  return jit;
}

/// Rounds f64 to f32 towards an odd last bit, so that rounding it again is like rounding once.
static Value *roundToOdd(IRBuilder<> &builder, Value *value) {
  Value *nearest = builder.CreateFPTrunc(value, builder.getFloatTy());
  Value *found =
      builder.CreateUnaryIntrinsic(Intrinsic::fabs, builder.CreateFPExt(nearest, value->getType()));
  Value *wanted = builder.CreateUnaryIntrinsic(Intrinsic::fabs, value);
  Type *word = builder.getInt32Ty();
  Value *truncated =
      builder.CreateSub(builder.CreateBitCast(nearest, word),
                        builder.CreateZExt(builder.CreateFCmpOGT(found, wanted), word));
  Value *odd =
      builder.CreateOr(truncated, builder.CreateZExt(builder.CreateFCmpONE(found, wanted), word));
  return builder.CreateBitCast(odd, builder.getFloatTy());
}

/// Defines a library function that rounds to bf16, which older C runtimes lack.
static void defineBf16Rounding(Module &module, StringRef name, Type *from) {
  IRBuilder<> builder(module.getContext());
  Function *function = Function::Create(FunctionType::get(builder.getBFloatTy(), from, false),
                                        Function::ExternalLinkage, name, module);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));
  Value *value = function->getArg(0);
  if (from->isDoubleTy())
    value = roundToOdd(builder, value);
  Value *bits = builder.CreateBitCast(value, builder.getInt32Ty());
  Value *isOdd = builder.CreateAnd(builder.CreateLShr(bits, 16), 1);
  Value *rounded = builder.CreateAdd(bits, builder.CreateAdd(isOdd, builder.getInt32(0x7fff)));
  Value *high = builder.CreateTrunc(builder.CreateLShr(rounded, 16), builder.getInt16Ty());
  high = builder.CreateSelect(builder.CreateFCmpUNO(value, value), builder.getInt16(0x7fff), high);
  builder.CreateRet(builder.CreateBitCast(high, builder.getBFloatTy()));
}

/// Leaves the entries and what they use.
static void dropDeviceCode(Module &module, ArrayRef<Function *> entries) {
  StripDebugInfo(module);
  for (NamedMDNode &metadata : make_early_inc_range(module.named_metadata()))
    metadata.eraseFromParent();
  for (GlobalVariable &global : make_early_inc_range(module.globals()))
    if (global.hasAppendingLinkage())
      global.eraseFromParent();
  for (Function &function : module)
    if (!is_contained(entries, &function))
      function.deleteBody();
  for (GlobalValue &value : make_early_inc_range(module.global_values())) {
    value.removeDeadConstantUsers();
    if (value.use_empty() && !is_contained(entries, &value))
      value.eraseFromParent();
  }
}

/// Keeps the code generator's complaints, which would otherwise end the process.
static void collectDiagnostic(const DiagnosticInfo *diagnostic, void *problems) {
  if (diagnostic->getSeverity() != DS_Error && diagnostic->getKind() != DK_StackSize)
    return;
  raw_string_ostream stream(*static_cast<std::string *>(problems));
  DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

sim::Program::Program(const runtime::Variant &variant, const Chip &chip) : jit(createJit()) {
  if (variant.format != runtime::CodeFormat::Bitcode)
    fault("the simulator runs LLVM bitcode, but the code was compiled for a GPU");
  if (variant.modules.size() != 1)
    fault("the simulator runs one module, but the code has {0}", variant.modules.size());
  jit->getExecutionSession().setErrorReporter(
      [this](Error error) { problems += toString(std::move(error)); });
  auto context = std::make_unique<LLVMContext>();
  context->setDiagnosticHandlerCallBack(collectDiagnostic, &problems);
  auto module =
      check(parseBitcodeFile(MemoryBufferRef(variant.modules.front(), "kernels"), *context));
  const Triple &triple = module->getTargetTriple();
  if (chip.vendor == Vendor::Nvidia ? !triple.isNVPTX() : !triple.isAMDGCN())
    fault("a simulated {0} cannot run code for '{1}'", chip.name, triple.str());
  verify(*module);
  module->setTargetTriple(jit->getTargetTriple());
  module->setDataLayout(jit->getDataLayout());

  SmallVector<Function *> entries;
  std::map<std::string, Kernel *> symbols;
  for (const runtime::Launch &launch : variant.launches) {
    if (kernels.contains(launch.kernel))
      continue;
    Function *source = module->getFunction(launch.kernel);
    if (!source || source->isDeclaration())
      fault("the code has no kernel '{0}'", launch.kernel);
    Kernel &kernel = kernels[launch.kernel];
    kernel.name = launch.kernel;
    try {
      entries.push_back(retarget(*source, chip, kernel));
    } catch (const runtime::Error &error) {
      fault("kernel '{0}': {1}", kernel.name, error.what());
    }
    symbols[entries.back()->getName().str()] = &kernel;
  }
  dropDeviceCode(*module, entries);
  defineBf16Rounding(*module, "__truncsfbf2", Type::getFloatTy(*context));
  defineBf16Rounding(*module, "__truncdfbf2", Type::getDoubleTy(*context));
  verify(*module);

  check(jit->addIRModule({std::move(module), std::move(context)}));
  for (auto &[symbol, kernel] : symbols) {
    Expected<orc::ExecutorAddr> address = jit->lookup(symbol);
    if (!problems.empty()) {
      consumeError(address.takeError());
      fault("the simulator cannot compile the code: {0}", problems);
    }
    kernel->entry = check(std::move(address)).toPtr<KernelEntry>();
  }
}

sim::Program::~Program() = default;
