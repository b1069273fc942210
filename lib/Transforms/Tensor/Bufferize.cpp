// The tile-bufferize pass. It binds the arguments, and the destination of each fused op, to memory
// that nothing else writes, so every op is in place. That leaves One-Shot Bufferize its rewrite,
// and spares it the analysis, whose time grows with the square of a value's readers.

#include "SizeChecks.h"
#include "TypeSupport.h"
#include "Workspace.h"
#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Transforms/TensorPasses.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Bufferize.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEBUFFERIZE
#include "tile/Transforms/TensorPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;
using bufferization::BufferizationDialect;

static constexpr StringLiteral kResultAttrName = "bufferize.result";

static bool isFused(Operation *op) { return isa_and_present<FusedGemmOp, ElementwiseOp>(op); }
static bool isView(Operation *op) {
  return isa<tensor::ExtractSliceOp, tensor::CastOp, tensor::CollapseShapeOp,
             tensor::ExpandShapeOp>(op);
}

/// The operands whose elements `op` reads.
static OperandRange getReadOperands(Operation *op) {
  return op->getOperands().drop_back(isFused(op) ? 1 : 0);
}

static MemRefType getDenseType(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

/// Moves the host's arithmetic to the prologue, and checks that fusion could have left the rest.
static LogicalResult collectSizes(func::FuncOp func, HostSizes &sizes) {
  for (Operation &op : llvm::make_early_inc_range(func.front().without_terminator())) {
    if (sizes.absorb(&op))
      continue;
    if (!(isFused(&op) || isView(&op) || isa<tensor::EmptyOp, EqualEndsOp>(op)) ||
        !touchesTensors(&op))
      return op.emitOpError("cannot be bufferized: expected a fused op on tensors or a slice; run "
                            "--tile-fuse first");
    if (failed(checkTensorType(op.getLoc(), op.getResult(0).getType())))
      return failure();
    sizes.of(op.getResult(0));
  }
  Operation *returnOp = func.front().getTerminator();
  DenseSet<Value> returned;
  for (auto [index, result] :
       llvm::enumerate(llvm::map_range(returnOp->getOperands(), getWrittenTensor)))
    if (!isFused(result.getDefiningOp()) || !returned.insert(result).second)
      return returnOp->emitOpError() << "cannot be bufferized: expected a fused op of its own to "
                                     << "write result " << index << "; run --tile-fuse first";
  return success();
}

/// Makes `buffer` the memory of `tensor`, the result of a fused op or of `tensor.empty`.
static void bind(OpBuilder &builder, Value tensor, Value buffer) {
  Value destination = bufferization::ToTensorOp::create(
      builder, tensor.getLoc(), tensor.getType(), buffer, /*restrict=*/true, /*writable=*/true);
  if (auto fused = tensor.getDefiningOp<DestinationStyleOpInterface>())
    fused.setDpsInitOperand(0, destination);
  else
    tensor.replaceAllUsesWith(destination);
}

/// Gives every tensor that is read, and is neither an argument nor a result, a part of one
/// allocation until its last reader.
static void bindTemporaries(func::FuncOp func, HostSizes &sizes) {
  Block &block = func.front();
  DenseMap<Value, Value> viewed;
  DenseMap<Value, Operation *> lastReader;
  for (Operation &op : block) {
    if (isView(&op))
      viewed[op.getResult(0)] = viewed.lookup_or(op.getOperand(0), op.getOperand(0));
    if (isView(&op) || isFused(&op))
      for (Value operand : getReadOperands(&op))
        lastReader[viewed.lookup_or(operand, operand)] = &op;
  }
  DenseSet<Value> returned(llvm::from_range,
                           llvm::map_range(block.getTerminator()->getOperands(), getWrittenTensor));

  Workspace workspace(sizes);
  SmallVector<std::pair<Value, unsigned>> slots;
  DenseMap<Operation *, SmallVector<unsigned>> freedAfter;
  for (Operation &op : block) {
    if (isFused(&op) ? !returned.contains(op.getResult(0))
                     : isa<tensor::EmptyOp>(op) && lastReader.contains(op.getResult(0))) {
      Value tensor = op.getResult(0);
      slots.emplace_back(tensor, workspace.acquire(tensor));
      freedAfter[lastReader.lookup_or(tensor, &op)].push_back(slots.back().second);
    }
    for (unsigned slot : freedAfter.lookup(&op))
      workspace.release(slot);
  }

  workspace.allocate(func.getLoc());
  for (auto [tensor, slot] : slots) {
    OpBuilder builder(tensor.getDefiningOp());
    bind(builder, tensor, workspace.createView(builder, slot, tensor));
  }
}

/// Appends a block argument for each result. The function's type follows later.
static void bindResults(func::FuncOp func, HostSizes &sizes) {
  for (Value result : func.front().getTerminator()->getOperands()) {
    MemRefType type = getDenseType(result);
    Value output = func.front().addArgument(type, result.getLoc());
    SmallVector<Value> dynamicSizes = sizes.dynamicSizes(type, sizes.of(result));
    ResultShapeOp::create(sizes.getBuilder(), result.getLoc(), output, dynamicSizes);
    Value written = getWrittenTensor(result);
    OpBuilder builder(written.getDefiningOp());
    if (auto expand = result.getDefiningOp<tensor::ExpandShapeOp>())
      output = memref::CollapseShapeOp::create(builder, result.getLoc(), getDenseType(written),
                                               output, expand.getReassociationIndices());
    bind(builder, written, output);
  }
}

static FailureOr<MemRefType> getArgumentType(func::FuncOp func, BlockArgument argument) {
  MemRefType dense = getDenseType(argument);
  auto layout = func.getArgAttrOfType<MemRefLayoutAttrInterface>(
      argument.getArgNumber(), BufferizationDialect::kBufferLayoutAttrName);
  if (!layout)
    return dense;
  auto emit = [&] { return emitError(argument.getLoc()); };
  auto type = MemRefType::getChecked(emit, dense.getShape(), dense.getElementType(), layout);
  if (!type)
    return failure();
  if (!type.isStrided())
    return emit() << "expected a strided layout, but found " << layout;
  return type;
}

/// Turns the arguments into memrefs, and the results into the arguments that `bindResults` added.
static LogicalResult rewriteSignature(func::FuncOp func) {
  auto builder = OpBuilder::atBlockBegin(&func.front());
  SmallVector<DictionaryAttr> argumentAttrs;
  for (BlockArgument argument :
       func.getArguments().take_front(func.getFunctionType().getNumInputs())) {
    FailureOr<MemRefType> type = getArgumentType(func, argument);
    if (failed(type))
      return failure();
    Type tensorType = argument.getType();
    argument.setType(*type);
    auto tensor = bufferization::ToTensorOp::create(builder, argument.getLoc(), tensorType,
                                                    argument, /*restrict=*/true);
    argument.replaceAllUsesExcept(tensor, tensor);

    NamedAttrList attrs(func.getArgAttrDict(argument.getArgNumber()));
    attrs.erase(BufferizationDialect::kBufferLayoutAttrName);
    attrs.erase(BufferizationDialect::kWritableAttrName);
    argumentAttrs.push_back(attrs.getDictionary(func.getContext()));
  }
  for (unsigned index : llvm::seq(func.getNumResults())) {
    NamedAttrList attrs(func.getResultAttrDict(index));
    attrs.set(kResultAttrName, builder.getUnitAttr());
    argumentAttrs.push_back(attrs.getDictionary(func.getContext()));
  }
  func.front().getTerminator()->setOperands({});
  func.removeResAttrsAttr();
  func.setFunctionType(builder.getFunctionType(func.front().getArgumentTypes(), {}));
  func.setAllArgAttrs(argumentAttrs);
  return success();
}

static LogicalResult bindMemory(func::FuncOp func) {
  HostSizes sizes(func);
  if (failed(collectSizes(func, sizes)) || failed(insertSizeChecks(func.front(), sizes)))
    return failure();
  bindResults(func, sizes);
  bindTemporaries(func, sizes);
  return success();
}

static LogicalResult bufferize(func::FuncOp func) {
  if (failed(checkSignature(func)))
    return failure();
  eraseDeadOps(func.front());
  if (failed(bindMemory(func)))
    return failure();
  eraseDeadOps(func.front());
  bufferization::BufferizationState state;
  if (failed(rewriteSignature(func)) ||
      failed(bufferizeOp(func, bufferization::BufferizationOptions(), state)))
    return failure();
  eraseDeadOps(func.front());
  return success();
}

namespace {

struct TileBufferize : tile::impl::TileBufferizeBase<TileBufferize> {
  void runOnOperation() override {
    SymbolTableCollection symbolTables;
    SymbolUserMap users(symbolTables, getOperation());
    for (auto func : getOperation().getOps<func::FuncOp>()) {
      if (!holdsOp(func, isTileOpOnTensors))
        continue;
      if (!users.useEmpty(func)) {
        users.getUsers(func).front()->emitOpError()
            << "refers to '" << func.getName() << "', which only the host can call";
        signalPassFailure();
      } else if (failed(bufferize(func))) {
        signalPassFailure();
      }
    }
  }
};

} // namespace
