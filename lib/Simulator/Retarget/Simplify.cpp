// Rewrites that keep a function's meaning and know nothing of the simulator.

#include "Fault.h"
#include "Retarget/Retarget.h"

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Transforms/Scalar/ScalarizeMaskedMemIntrin.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LowerMemIntrinsics.h"

using namespace llvm;
using namespace mlir::tile;

template <typename Kind>
static SmallVector<Kind *> collect(Function &function) {
  SmallVector<Kind *> found;
  for (Instruction &instruction : instructions(function))
    if (auto *match = dyn_cast<Kind>(&instruction))
      found.push_back(match);
  return found;
}

static void inlineCalls(Function &function) {
  constexpr int kMaxDepth = 8;
  for (int depth = 0; depth <= kMaxDepth; ++depth) {
    bool hasInlined = false;
    for (CallInst *call : collect<CallInst>(function)) {
      InlineFunctionInfo info;
      if (Function *callee = call->getCalledFunction(); callee && !callee->isDeclaration())
        hasInlined |= InlineFunction(*call, info).isSuccess();
    }
    if (!hasInlined)
      return;
  }
  sim::fault("calls nest more than {0} deep", kMaxDepth);
}

void sim::expandCompoundOperations(Function &function) {
  inlineCalls(function);

  // With no target to ask, LLVM takes every masked access for illegal.
  FunctionAnalysisManager analyses;
  analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return TargetIRAnalysis(); });
  analyses.registerPass([] { return DominatorTreeAnalysis(); });
  ScalarizeMaskedMemIntrinPass().run(function, analyses);

  const TargetTransformInfo &target = analyses.getResult<TargetIRAnalysis>(function);
  for (MemIntrinsic *call : collect<MemIntrinsic>(function)) {
    if (auto *copy = dyn_cast<MemCpyInst>(call))
      expandMemCpyAsLoop(copy, target);
    else if (auto *fill = dyn_cast<MemSetInst>(call))
      expandMemSetAsLoop(fill);
    else
      sim::fault("the simulator does not know '{0}'", call->getCalledFunction()->getName());
    call->eraseFromParent();
  }
  removeUnreachableBlocks(function);
}

static void splitPhi(PHINode &phi, StructType &type) {
  IRBuilder<> builder(phi.getContext());
  Value *whole = PoisonValue::get(&type);
  BasicBlock::iterator body = phi.getParent()->getFirstInsertionPt();
  for (auto [index, fieldType] : enumerate(type.elements())) {
    builder.SetInsertPoint(&phi);
    PHINode *field = builder.CreatePHI(fieldType, phi.getNumIncomingValues());
    for (auto [value, block] : zip(phi.incoming_values(), phi.blocks())) {
      builder.SetInsertPoint(block->getTerminator());
      int earlier = field->getBasicBlockIndex(block);
      field->addIncoming(earlier < 0 ? builder.CreateExtractValue(value, index)
                                     : field->getIncomingValue(earlier),
                         block);
    }
    builder.SetInsertPoint(&*body);
    whole = builder.CreateInsertValue(whole, field, index);
  }
  phi.replaceAllUsesWith(whole);
  phi.eraseFromParent();
}

void sim::splitStructures(Function &function) {
  for (PHINode *phi : collect<PHINode>(function))
    if (auto *type = dyn_cast<StructType>(phi->getType()))
      splitPhi(*phi, *type);

  for (ExtractValueInst *extract : collect<ExtractValueInst>(function)) {
    if (Value *field = FindInsertedValue(extract->getAggregateOperand(), extract->getIndices())) {
      extract->replaceAllUsesWith(field);
      extract->eraseFromParent();
    }
  }

  SmallVector<WeakTrackingVH> inserts;
  append_range(inserts, collect<InsertValueInst>(function));
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(inserts);
}
