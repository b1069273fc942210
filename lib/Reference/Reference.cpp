#include "tile/Reference/Reference.h"

#include "LowerForCpu.h"
#include "tile/Runtime/Types.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <bit>
#include <cstdlib>

using namespace mlir;
using namespace mlir::tile;

/// The function is renamed, so that the user's name cannot clash with one of the C library.
static constexpr StringLiteral kEntryName = "tile_reference";

/// For arguments smaller than this, optimizing takes longer than it saves.
static constexpr size_t kOptimizeFromBytes = 256 << 10;

namespace {

/// A memref as lowered code passes it: two pointers, an offset, then sizes and strides.
enum DescriptorField : uint8_t { kAllocation, kData, kOffset, kSizes };

} // namespace

static size_t getDescriptorWords(size_t rank) { return kSizes + 2 * rank; }

static size_t getByteCount(const runtime::TensorType &type) {
  return llvm::product_of(type.shape, int64_t{runtime::elementBytes(type.element)});
}

static FailureOr<runtime::TensorType> convertType(Location loc, Type type) {
  if (auto tensorType = dyn_cast<RankedTensorType>(type)) {
    std::string name;
    llvm::raw_string_ostream(name) << tensorType.getElementType();
    if (std::optional<runtime::ElementType> element = runtime::parseElementType(name)) {
      runtime::TensorType converted{*element, tensorType.getShape()};
      llvm::replace(converted.shape, ShapedType::kDynamic, runtime::kDynamic);
      return converted;
    }
  }
  return emitError(loc) << "expected a ranked tensor of floats or integers, but found " << type;
}

static LogicalResult checkArguments(func::FuncOp func, ArrayRef<ReferenceTensor> arguments) {
  if (arguments.size() != func.getNumArguments())
    return func.emitError() << "expected " << func.getNumArguments() << " arguments, but found "
                            << arguments.size();
  for (auto [index, declared, given] : llvm::enumerate(func.getArguments(), arguments)) {
    FailureOr<runtime::TensorType> type = convertType(declared.getLoc(), declared.getType());
    if (failed(type))
      return failure();
    if (given.type.element != type->element ||
        !runtime::matchesShape(type->shape, given.type.shape) ||
        given.bytes.size() != getByteCount(given.type))
      return emitError(declared.getLoc())
             << "expected argument " << index << " to be " << declared.getType() << ", but found "
             << runtime::typeName(given.type.element, given.type.shape) << " of "
             << given.bytes.size() << " bytes";
  }
  return success();
}

/// A module that holds a copy of `func` alone, and promises not to write its arguments.
static OwningOpRef<ModuleOp> isolate(func::FuncOp func) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(func.getLoc());
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto copy = func::FuncOp::create(builder, func.getLoc(), kEntryName, func.getFunctionType());
  IRMapping mapping;
  func.getBody().cloneInto(&copy.getBody(), mapping);
  for (unsigned index : llvm::seq(copy.getNumArguments()))
    copy.setArgAttr(index, "bufferization.writable", builder.getBoolAttr(false));
  return module;
}

static llvm::Expected<std::unique_ptr<ExecutionEngine>> compileForHost(ModuleOp module,
                                                                       bool optimize) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  registerBuiltinDialectTranslation(*module.getContext());
  registerLLVMDialectTranslation(*module.getContext());

  auto host = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  auto level = optimize ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None;
  auto machine = host->setCodeGenOptLevel(level).createTargetMachine();
  if (!machine)
    return machine.takeError();

  auto optimizer = makeOptimizingTransformer(optimize ? 2 : 0, /*sizeLevel=*/0, machine->get());
  ExecutionEngineOptions options;
  options.transformer = optimizer;
  options.jitCodeGenOptLevel = level;
  options.enableGDBNotificationListener = false;
  options.enablePerfNotificationListener = false;
  return ExecutionEngine::create(module, options, std::move(*machine));
}

static void appendDescriptor(const ReferenceTensor &tensor, SmallVectorImpl<int64_t> &words) {
  auto address = std::bit_cast<int64_t>(tensor.bytes.data());
  ArrayRef<int64_t> shape = tensor.type.shape;
  words.append({address, address, 0});
  llvm::append_range(words, shape);
  for (size_t dim : llvm::seq(shape.size()))
    words.push_back(llvm::product_of(shape.drop_front(dim + 1)));
}

/// Copies the memref that `descriptor` describes into `tensor`.
static void copyResult(ArrayRef<int64_t> descriptor, ReferenceTensor &tensor) {
  tensor.type.shape = descriptor.slice(kSizes, tensor.type.shape.size());
  const auto *data = std::bit_cast<const std::byte *>(descriptor[kData]);
  tensor.bytes.assign(data, data + getByteCount(tensor.type));
}

FailureOr<std::vector<ReferenceTensor>> tile::runReference(ModuleOp source, StringRef entry,
                                                           ArrayRef<ReferenceTensor> arguments) {
  auto func = source.lookupSymbol<func::FuncOp>(entry);
  if (!func || func.isExternal())
    return emitError(source.getLoc()) << "expected a function named '" << entry << "'";
  if (failed(checkArguments(func, arguments)))
    return failure();

  std::vector<ReferenceTensor> results;
  SmallVector<int64_t> resultWords;
  for (Type type : func.getResultTypes()) {
    FailureOr<runtime::TensorType> converted = convertType(func.getLoc(), type);
    if (failed(converted))
      return failure();
    results.push_back({*converted, {}});
    resultWords.append(getDescriptorWords(converted->shape.size()), 0);
  }

  OwningOpRef<ModuleOp> module = isolate(func);
  Assertions assertions;
  if (failed(lowerForCpu(*module, assertions)))
    return failure();

  SmallVector<int64_t> argumentWords;
  size_t argumentBytes = 0;
  for (const ReferenceTensor &argument : arguments) {
    appendDescriptor(argument, argumentWords);
    argumentBytes += argument.bytes.size();
  }
  auto pointers = llvm::to_vector_of<void *>(llvm::make_pointer_range(argumentWords));
  pointers.push_back(resultWords.data());

  auto engine = compileForHost(*module, argumentBytes >= kOptimizeFromBytes);
  if (llvm::Error error =
          engine ? (*engine)->invokePacked(kEntryName, pointers) : engine.takeError())
    return emitError(func.getLoc()) << "cannot run on the CPU: " << toString(std::move(error));
  if (assertions.failed >= 0) {
    const auto &[loc, message] = assertions.messages[assertions.failed];
    return emitError(loc, message);
  }

  ArrayRef<int64_t> descriptors = resultWords;
  // Several results may share one allocation.
  llvm::SmallPtrSet<void *, 4> allocations;
  for (ReferenceTensor &result : results) {
    copyResult(descriptors, result);
    allocations.insert(std::bit_cast<void *>(descriptors[kAllocation]));
    descriptors = descriptors.drop_front(getDescriptorWords(result.type.shape.size()));
  }
  for (void *allocation : allocations)
    std::free(allocation);
  return results;
}
