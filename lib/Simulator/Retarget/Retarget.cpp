// On the host every pointer has 64 bits and keeps its address space. None is dereferenced by the
// generated code, so a shared pointer is just a number, of which the simulator reads the low half.

#include "Retarget/Retarget.h"

#include "Fault.h"
#include "GlobalMemory.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"

using namespace llvm;
namespace sim = mlir::tile::sim;
using sim::fault;
using sim::SiteBuilder;

static constexpr unsigned kGenericSpace = 0, kGlobalSpace = 1, kSharedSpace = 3, kClusterSpace = 7;

static bool isShared(const sim::Chip &chip, unsigned space) {
  return space == kSharedSpace || (space == kClusterSpace && chip.vendor == sim::Vendor::Nvidia);
}

static StringRef spaceOf(const sim::Chip &chip, const Value *pointer) {
  unsigned space = pointer->getType()->getPointerAddressSpace();
  if (isShared(chip, space))
    return "shared";
  if (space == kClusterSpace)
    fault("the simulator does not know buffer fat pointers");
  return space == kGlobalSpace ? "global" : "generic";
}

/// Number `position` in an attribute such as "1,256", or zero.
static int numberIn(const Function &function, StringRef attribute, size_t position = 0) {
  SmallVector<StringRef> parts;
  function.getFnAttribute(attribute).getValueAsString().split(parts, ',');
  int number = 0;
  return position < parts.size() && !parts[position].trim().getAsInteger(10, number) ? number : 0;
}

static void readLaunchBounds(const Function &source, sim::Kernel &kernel) {
  kernel.requiredThreads = numberIn(source, "nvvm.reqntid");
  kernel.maxThreads = std::max(numberIn(source, "nvvm.maxntid"),
                               numberIn(source, "amdgpu-flat-work-group-size", 1));
  kernel.clusterBlocks = numberIn(source, "nvvm.cluster_dim");
  kernel.minResidentBlocks = numberIn(source, "nvvm.minctasm");
  kernel.maxRegisters = numberIn(source, "nvvm.maxnreg");
}

static Function *moveBodyToEntry(Function &source, sim::Kernel &kernel) {
  IRBuilder<> builder(source.getContext());
  Type *pointer = builder.getPtrTy();
  Function *entry =
      Function::Create(FunctionType::get(builder.getVoidTy(), {pointer, pointer}, false),
                       Function::ExternalLinkage, "tile.sim.entry", source.getParent());
  entry->setDoesNotThrow();
  entry->addFnAttr("warn-stack-size", std::to_string(sim::StackPool::kFrameBytes));
  entry->splice(entry->end(), &source);
  for (Argument &argument : source.args()) {
    Type *type = argument.hasByValAttr() ? argument.getParamByValType() : argument.getType();
    kernel.parameterBytes.push_back(source.getDataLayout().getTypeStoreSize(type));
  }
  return entry;
}

static void loadParameters(Function &source, Function &entry) {
  IRBuilder<> builder(&entry.front(), entry.front().begin());
  for (Argument &argument : source.args()) {
    Value *slot =
        builder.CreateConstGEP1_32(builder.getPtrTy(), entry.getArg(1), argument.getArgNo());
    Value *value =
        builder.CreateLoad(argument.hasByValAttr() ? argument.getType() : builder.getPtrTy(), slot);
    if (!argument.hasByValAttr())
      value = builder.CreateAlignedLoad(argument.getType(), value, Align(1));
    argument.replaceAllUsesWith(value);
  }
}

static SmallVector<Constant *> sharedGlobals(Module &module) {
  SmallVector<Constant *> found;
  for (GlobalVariable &global : module.globals()) {
    if (global.getAddressSpace() != kSharedSpace)
      continue;
    if (!global.isDeclaration() &&
        module.getDataLayout().getTypeAllocSize(global.getValueType()) != 0)
      fault("expected only dynamic shared memory, but '{0}' is static", global.getName());
    found.push_back(&global);
  }
  return found;
}

static void bindSharedMemory(SiteBuilder &builder, Function &entry, ArrayRef<Constant *> globals) {
  builder.SetInsertPoint(entry.front().getFirstNonPHIOrDbgOrAlloca());
  for (Constant *global : globals) {
    global->replaceUsesWithIf(builder.createSite("shared.base", {}, global->getType()),
                              [&](Use &use) {
                                auto *user = dyn_cast<Instruction>(use.getUser());
                                return user && user->getFunction() == &entry;
                              });
  }
}

/// The blocks in reverse post-order, with the blocks of a loop before those that it exits to.
static SmallVector<BasicBlock *> orderBlocks(Function &function, const LoopInfo &loops) {
  SmallVector<BasicBlock *> order;
  SmallPtrSet<BasicBlock *, 32> seen;
  SmallVector<std::pair<BasicBlock *, SmallVector<BasicBlock *>>> path;
  auto enter = [&](BasicBlock *block) {
    if (!seen.insert(block).second)
      return;
    SmallVector<BasicBlock *> next(successors(block));
    if (loops.isLoopHeader(block))
      loops.getLoopFor(block)->getExitBlocks(next);
    path.emplace_back(block, std::move(next));
  };
  for (enter(&function.front()); !path.empty();) {
    if (path.back().second.empty())
      order.push_back(path.pop_back_val().first);
    else
      enter(path.back().second.pop_back_val());
  }
  std::ranges::reverse(order);
  return order;
}

static Value *lowerCast(SiteBuilder &builder, AddrSpaceCastInst &cast) {
  Type *integer = cast.getType()->getWithNewType(builder.getInt64Ty());
  Value *address = builder.CreatePtrToInt(cast.getPointerOperand(), integer);
  bool fromShared = isShared(builder.chip, cast.getSrcAddressSpace());
  if (fromShared || isShared(builder.chip, cast.getDestAddressSpace()))
    address = builder.CreateAnd(address, UINT32_MAX);
  if (fromShared && cast.getDestAddressSpace() == kGenericSpace)
    address = builder.CreateOr(address, sim::kSharedWindow);
  return builder.CreateIntToPtr(address, cast.getType());
}

/// A GPU gives some value for a division by zero or an overflowing one, where the host would trap.
static void guardDivision(SiteBuilder &builder, Instruction &division) {
  Value *divisor = division.getOperand(1);
  Type *type = divisor->getType();
  Value *traps = builder.CreateIsNull(divisor);
  if (division.getOpcode() == Instruction::SDiv || division.getOpcode() == Instruction::SRem) {
    Value *least = ConstantInt::get(type, APInt::getSignedMinValue(type->getScalarSizeInBits()));
    traps = builder.CreateOr(
        traps, builder.CreateAnd(builder.CreateICmpEQ(division.getOperand(0), least),
                                 builder.CreateICmpEQ(divisor, Constant::getAllOnesValue(type))));
  }
  division.setOperand(1, builder.CreateSelect(traps, ConstantInt::get(type, 1), divisor));
}

static bool readsConstantTable(const LoadInst &load) {
  const auto *table = dyn_cast<GlobalVariable>(getUnderlyingObject(load.getPointerOperand()));
  return table && table->isConstant();
}

/// What replaces the call: a value, null if it has none, or the call itself if the host can run it.
static Value *lowerCall(SiteBuilder &builder, CallInst &call) {
  if (call.isInlineAsm())
    return sim::translateAssembly(builder, call);
  Function *callee = call.getCalledFunction();
  if (!callee)
    fault("the simulator does not know indirect calls");
  if (callee->getIntrinsicID() == Intrinsic::trap)
    return builder.createSite("trap");
  if (callee->getIntrinsicID() == Intrinsic::prefetch)
    return nullptr;
  StringRef name = callee->getName();
  if (name.consume_front(builder.chip.vendor == sim::Vendor::Nvidia ? "llvm.nvvm."
                                                                    : "llvm.amdgcn."))
    return builder.createSite(name, SmallVector<Value *>(call.args()), call.getType());
  if (callee->getIntrinsicID() == Intrinsic::not_intrinsic || callee->isTargetIntrinsic() ||
      (call.mayReadOrWriteMemory() && !cast<IntrinsicInst>(call).isAssumeLikeIntrinsic()))
    fault("the simulator does not know the function '{0}'", name);
  return &call;
}

/// What replaces the instruction, as for `lowerCall`.
static Value *lower(SiteBuilder &builder, Instruction &instruction) {
  const sim::Chip &chip = builder.chip;
  if (auto *call = dyn_cast<CallInst>(&instruction))
    return lowerCall(builder, *call);
  if (auto *load = dyn_cast<LoadInst>(&instruction); load && !readsConstantTable(*load)) {
    Value *address = load->getPointerOperand();
    return builder.createRead(spaceOf(chip, address), address, load->getType(),
                              load->getAlign().value());
  }
  if (auto *store = dyn_cast<StoreInst>(&instruction)) {
    Value *address = store->getPointerOperand();
    builder.createWrite(spaceOf(chip, address), address, store->getValueOperand(),
                        store->getAlign().value());
    return nullptr;
  }
  if (auto *atomic = dyn_cast<AtomicRMWInst>(&instruction)) {
    Value *address = atomic->getPointerOperand();
    std::string name = formatv("atomicrmw.{0}.{1}", spaceOf(chip, address),
                               AtomicRMWInst::getOperationName(atomic->getOperation()));
    return builder.createSite(name, {address, atomic->getValOperand()}, atomic->getType());
  }
  if (isa<AtomicCmpXchgInst>(instruction))
    return builder.createSite("cmpxchg");
  if (auto *cast = dyn_cast<AddrSpaceCastInst>(&instruction))
    return lowerCast(builder, *cast);
  if (isa<FenceInst>(instruction))
    return nullptr;
  if (isa<UnreachableInst>(instruction))
    builder.createSite("unreachable");
  if (instruction.isIntDivRem() && !isa<Constant>(instruction.getOperand(1)))
    guardDivision(builder, instruction);
  return &instruction;
}

Function *sim::retarget(Function &source, const Chip &chip, Kernel &kernel) {
  readLaunchBounds(source, kernel);
  expandCompoundOperations(source);
  SmallVector<Constant *> shared = sharedGlobals(*source.getParent());
  convertUsersOfConstantsToInstructions(shared, &source, /*RemoveDeadConstants=*/false);
  Function *entry = moveBodyToEntry(source, kernel);

  DominatorTree dominators(*entry);
  LoopInfo loops(dominators);
  SmallVector<BasicBlock *> blocks = orderBlocks(*entry, loops);
  DenseMap<const Loop *, const BasicBlock *> lastBlocks;
  SmallVector<SmallVector<llvm::Instruction *>> originals;
  for (BasicBlock *block : blocks) {
    originals.emplace_back(make_pointer_range(*block));
    for (const Loop *loop = loops.getLoopFor(block); loop; loop = loop->getParentLoop())
      lastBlocks[loop] = block;
  }

  SiteBuilder builder(*entry, chip, kernel);
  bindSharedMemory(builder, *entry, shared);
  for (auto [block, instructions] : zip(blocks, originals)) {
    for (llvm::Instruction *instruction : instructions) {
      builder.SetInsertPoint(instruction);
      Value *replacement = lower(builder, *instruction);
      if (replacement == instruction)
        continue;
      if (replacement)
        instruction->replaceAllUsesWith(replacement);
      instruction->eraseFromParent();
    }
    // This site is at the top of the loop but follows its body in order, so that no lane starts a
    // trip before the others have ended theirs.
    for (const Loop *loop = loops.getLoopFor(block); loop && lastBlocks[loop] == block;
         loop = loop->getParentLoop()) {
      builder.SetInsertPoint(loop->getHeader()->getFirstInsertionPt());
      builder.createSite("loop");
    }
  }
  loadParameters(source, *entry);
  splitStructures(*entry);
  return entry;
}
