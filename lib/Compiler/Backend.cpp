#include "Backend.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace mlir;
using namespace mlir::tile;

static std::unique_ptr<llvm::TargetMachine> createMachine(const Target &target) {
  // LLVM's registry of back ends and its options are global.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  bool nvidia = target.vendor == Vendor::Nvidia;
  if (nvidia) {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  } else {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
  }
  // 32-bit shared pointers can be had in no other way. The machine reads the option only here.
  auto &shortPointers = *static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions().lookup("nvptx-short-ptr"));
  bool before = std::exchange(shortPointers.getValue(), true);
  llvm::Triple triple(nvidia ? "nvptx64-nvidia-cuda" : "amdgcn-amd-amdhsa");
  // The oldest PTX that has the fp8 mma.sync of sm_89, or st.async, or else all that is used.
  StringRef features = !nvidia                  ? ""
                       : target.name == "sm_89" ? "+ptx84"
                       : target.hasTensorCopies ? "+ptx81"
                                                : "+ptx80";
  llvm::TargetOptions options;
  options.MCOptions.AsmVerbose = true;
  std::string error;
  std::unique_ptr<llvm::TargetMachine> machine(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, target.name, features, options, llvm::Reloc::PIC_));
  shortPointers.getValue() = before;
  return machine;
}

DeviceModule::DeviceModule(const Target &target, Location location)
    : target(target), location(location), machine(createMachine(target)),
      module(std::make_unique<llvm::Module>("tile", context)) {
  context.setDiscardValueNames(true);
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  // By default LLVM would end the process.
  auto collect = [](const llvm::DiagnosticInfo *info, void *errors) {
    llvm::raw_string_ostream stream(*static_cast<std::string *>(errors));
    llvm::DiagnosticPrinterRawOStream printer(stream);
    if (info->getSeverity() == llvm::DS_Error)
      info->print(printer);
  };
  context.setDiagnosticHandlerCallBack(collect, &errors);
}

FailureOr<std::unique_ptr<DeviceModule>> DeviceModule::translate(ArrayRef<gpu::GPUModuleOp> modules,
                                                                 const Target &target,
                                                                 Location location) {
  std::unique_ptr<DeviceModule> device(new DeviceModule(target, location));
  llvm::Linker linker(*device->module);
  for (gpu::GPUModuleOp kernels : modules) {
    kernels->setAttr("llvm.data_layout",
                     StringAttr::get(kernels.getContext(), device->module->getDataLayoutStr()));
    std::unique_ptr<llvm::Module> part =
        translateModuleToLLVMIR(kernels, device->context, "tile", /*disableVerification=*/true);
    if (!part)
      return failure();
    part->setTargetTriple(device->module->getTargetTriple());
    if (linker.linkInModule(std::move(part)))
      return emitError(location) << "cannot link the kernels: " << device->errors;
  }
  device->optimize();
  return device;
}

constexpr unsigned kLdsSpace = 3;

/// The back end waits for every direct-to-LDS copy before any LDS access that might touch its
/// bytes. Rings already wait for exactly the right ones, so it is told that none do.
static void separateLdsCopies(llvm::Function &function) {
  llvm::MDBuilder metadata(function.getContext());
  llvm::MDNode *scope =
      metadata.createAliasScope("copies", metadata.createAliasScopeDomain("tile"));
  llvm::MDNode *scopes = llvm::MDNode::get(function.getContext(), scope);
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    auto *call = dyn_cast<llvm::CallInst>(&instruction);
    auto *load = dyn_cast<llvm::LoadInst>(&instruction);
    if (call && call->getIntrinsicID() == llvm::Intrinsic::amdgcn_raw_ptr_buffer_load_lds)
      instruction.setMetadata(llvm::LLVMContext::MD_alias_scope, scopes);
    else if (call ? call->getIntrinsicID() == llvm::Intrinsic::amdgcn_ds_read_tr16_b64
                  : load && load->getPointerAddressSpace() == kLdsSpace)
      instruction.setMetadata(llvm::LLVMContext::MD_noalias, scopes);
  }
}

void DeviceModule::optimize() {
  // Kernels arrive unrolled and vectorised, so these few passes do all that -O3 would.
  std::string pipeline =
      "function(early-cse,adce,sroa,sccp,instcombine<no-verify-fixpoint>,simplifycfg,"
      "loop-mssa(loop-rotate,licm,loop-deletion),infer-address-spaces,early-cse,"
      "instcombine<no-verify-fixpoint>,simplifycfg,adce)";
  if (target.vendor == Vendor::Amd) {
    constexpr int kCodeObjectVersion = 500;
    module->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", kCodeObjectVersion);
    pipeline += ",amdgpu-attributor";
  }
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(*module, modules);
  if (target.asyncCopiesAreLinear)
    llvm::for_each(*module, separateLdsCopies);
}

std::string DeviceModule::llvmText() const {
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  return text;
}

std::string DeviceModule::bitcode() const {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::WriteBitcodeToFile(*module, stream);
  return bytes;
}

/// Dynamic LDS starts at zero. The back end learns that too late to drop the additions of it.
static void placeLdsAtZero(llvm::Module &module) {
  for (llvm::GlobalVariable &global : llvm::make_early_inc_range(module.globals()))
    if (global.getAddressSpace() == kLdsSpace) {
      global.replaceAllUsesWith(llvm::Constant::getNullValue(global.getType()));
      global.eraseFromParent();
    }
}

namespace {
/// Leaves out the slow passes whose work ptxas does again.
struct PtxPassFilter final : llvm::OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef) const override {
    return !llvm::is_contained<StringRef>({"codegenprepare", "slsr", "nary-reassociate",
                                           "load-store-vectorizer", "machine-scheduler"},
                                          name);
  }
};
} // namespace

FailureOr<std::string> DeviceModule::generate(llvm::CodeGenFileType type) {
  static PtxPassFilter filter;
  if (target.vendor == Vendor::Nvidia)
    context.setOptPassGate(filter);
  else
    placeLdsAtZero(*module);
  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, type))
    return emitError(location) << "LLVM cannot write this kind of file for " << target.name;
  passes.run(*module);
  if (!errors.empty())
    return emitError(location) << "LLVM cannot compile the kernels: " << errors;
  return std::string(bytes);
}

FailureOr<std::string> DeviceModule::assembly() {
  return generate(llvm::CodeGenFileType::AssemblyFile);
}

FailureOr<std::string> DeviceModule::binary() {
  bool nvidia = target.vendor == Vendor::Nvidia;
  FailureOr<std::string> code = nvidia ? assembly() : generate(llvm::CodeGenFileType::ObjectFile);
  if (failed(code))
    return failure();
  return nvidia ? assembleCubin(*code, target, location) : linkHsaco(*code, location);
}
