#include "Fault.h"
#include "Retarget/Retarget.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace mlir::tile::sim;

SiteBuilder::SiteBuilder(Function &entry, const Chip &chip, Kernel &kernel)
    : IRBuilder<>(&entry.front(), entry.front().begin()), chip(chip), kernel(kernel), entry(entry),
      buffer(CreateAlloca(getInt8Ty(), getInt32(0))) {
  buffer->setAlignment(Align(16));
}

Value *SiteBuilder::slotAt(uint32_t offset) {
  return offset ? CreatePtrAdd(buffer, getInt64(offset)) : buffer;
}

Value *SiteBuilder::createSite(StringRef name, ArrayRef<Value *> operands, Type *resultType,
                               Value *predicate) {
  std::string dotted = name.str();
  llvm::replace(dotted, '_', '.');
  auto [known, isNew] = instructions.try_emplace(dotted);
  if (isNew)
    known->second = findInstruction(chip.vendor, dotted);
  if (!known->second)
    fault("the simulator does not know the instruction '{0}'", name);
  if (known->second->since > chip.generation)
    fault("{0} does not have the instruction '{1}'", chip.name, name);

  Site &site = kernel.sites.emplace_back();
  site.instruction = known->second;
  site.name = name;
  site.order = kernel.sites.size();
  for (StringRef word : split(dotted, '.'))
    site.words.emplace_back(word);
  if (DebugLoc location = getCurrentDebugLocation())
    site.location =
        formatv("{0}:{1}:{2}", location->getFilename(), location.getLine(), location.getCol());

  uint32_t end = 0;
  auto claim = [&](Type *type) {
    return slotAt(std::exchange(end, end + entry.getDataLayout().getTypeStoreSize(type)));
  };
  for (Value *operand : operands) {
    if (operand->getType()->isIntegerTy(1))
      operand = CreateZExt(operand, getInt8Ty());
    uint32_t offset = end;
    CreateAlignedStore(operand, claim(operand->getType()), Align(1));
    site.operands.push_back({offset, end - offset, isa<Constant>(operand)});
  }

  Value *address = getInt64(reinterpret_cast<uintptr_t>(&site));
  if (predicate)
    address = CreateSelect(predicate, address, getInt64(0));
  FunctionCallee yield = entry.getParent()->getOrInsertFunction(
      kYieldSymbol, getVoidTy(), getPtrTy(), getInt64Ty(), getPtrTy());
  CreateCall(yield, {entry.getArg(0), address, buffer});

  site.result.offset = end;
  Value *result = nullptr;
  if (auto *structure = dyn_cast_or_null<StructType>(resultType)) {
    result = PoisonValue::get(structure);
    for (auto [index, type] : enumerate(structure->elements()))
      result = CreateInsertValue(result, CreateAlignedLoad(type, claim(type), Align(1)), index);
  } else if (resultType && !resultType->isVoidTy()) {
    result = CreateAlignedLoad(resultType, claim(resultType), Align(1));
  }
  site.result.size = end - site.result.offset;

  bufferBytes = std::max<uint32_t>(bufferBytes, end + sizeof(uint64_t));
  buffer->setOperand(0, getInt32(bufferBytes));
  return result;
}

Value *SiteBuilder::createRead(StringRef space, Value *address, Type *type, uint64_t alignment,
                               Value *predicate) {
  Value *value = createSite(("load." + space).str(), {address}, type, predicate);
  kernel.sites.back().alignment = alignment;
  return value;
}

void SiteBuilder::createWrite(StringRef space, Value *address, ArrayRef<Value *> values,
                              uint64_t alignment, Value *predicate) {
  SmallVector<Value *> operands{address};
  append_range(operands, values);
  createSite(("store." + space).str(), operands, nullptr, predicate);
  kernel.sites.back().alignment = alignment;
}
