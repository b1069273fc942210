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
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILEBUFFERIZE
#include "tile/Transforms/TensorPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;
using bufferization::BufferizationDialect;

static constexpr StringLiteral kResultAttrName = "bufferize.result";

static bool isFused(Operation *op) {
  return isa_and_present<FusedGemmOp, FusedBatchGemmOp, FusedRouteOp, FusedCombineOp,
                         ElementwiseOp>(op);
}

static bool isView(Operation *op) {
  return isa<tensor::ExtractSliceOp, tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             linalg::TransposeOp>(op);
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
    if (!(isFused(&op) || isView(&op) || isa<tensor::EmptyOp, tensor::ConcatOp, EqualEndsOp>(op)) ||
        !touchesTensors(&op))
      return op.emitOpError("cannot be bufferized: expected a fused op on tensors or a slice; run "
                            "--tile-fuse first");
    for (Value result : op.getResults()) {
      if (failed(checkTensorType(op.getLoc(), result.getType())))
        return failure();
      sizes.of(result);
    }
  }
  return success();
}

/// Checks that each result, and each part of a concatenation, can be written in its place.
static LogicalResult checkWriters(Block &block) {
  DenseSet<Value> claimed;
  for (auto concat : block.getOps<tensor::ConcatOp>())
    for (auto [index, part] :
         llvm::enumerate(llvm::map_range(concat->getOpOperands(), getWrittenPart)))
      if (!isFused(part.getDefiningOp()) || !claimed.insert(part).second)
        return concat.emitOpError() << "cannot be bufferized: expected a fused op of its own to "
                                    << "write part " << index << "; run --tile-fuse first";
  Operation *returnOp = block.getTerminator();
  for (auto [index, result] :
       llvm::enumerate(llvm::map_range(returnOp->getOperands(), getWrittenTensor)))
    if (!(isFused(result.getDefiningOp()) || result.getDefiningOp<tensor::ConcatOp>()) ||
        !claimed.insert(result).second)
      return returnOp->emitOpError() << "cannot be bufferized: expected a fused op of its own to "
                                     << "write result " << index << "; run --tile-fuse first";
  return success();
}

static Value toTensor(OpBuilder &builder, Value like, Value buffer) {
  return bufferization::ToTensorOp::create(builder, like.getLoc(), like.getType(), buffer,
                                           /*restrict=*/true, /*writable=*/true);
}

namespace {

/// Gives memory to the tensors that fused ops write.
class Binder {
public:
  Binder(func::FuncOp func, HostSizes &sizes, DenseMap<Operation *, Value> &concatBuffers)
      : func(func), sizes(sizes), concatBuffers(concatBuffers) {}

  /// Appends a block argument for each result. The function's type follows later.
  void bindResults();

  /// Gives every other tensor a part of one allocation, from its first writer to its last reader.
  void bindTemporaries();

private:
  /// Makes `buffer` the memory of `tensor`, the result of a fused op, `tensor.concat` or
  /// `tensor.empty`.
  void bind(OpBuilder &builder, Value tensor, Value buffer);
  void bindParts(OpBuilder &builder, tensor::ConcatOp concat, Value buffer);

  func::FuncOp func;
  HostSizes &sizes;
  DenseMap<Operation *, Value> &concatBuffers;
  DenseSet<Value> returned;
};

} // namespace

/// The first op that needs the memory of `tensor`.
static Operation *getFirstWriter(Value tensor) {
  Operation *first = tensor.getDefiningOp();
  if (auto concat = dyn_cast<tensor::ConcatOp>(first))
    for (OpOperand &part : concat->getOpOperands())
      if (Operation *writer = getWrittenPart(part).getDefiningOp(); writer->isBeforeInBlock(first))
        first = writer;
  return first;
}

void Binder::bindParts(OpBuilder &builder, tensor::ConcatOp concat, Value buffer) {
  concatBuffers[concat] = buffer;
  size_t axis = concat.getDim();
  SmallVector<OpFoldResult> offsets(concat.getRank(), sizes.constant(0));
  SmallVector<OpFoldResult> strides(concat.getRank(), sizes.constant(1));
  for (OpOperand &part : concat->getOpOperands()) {
    Value written = getWrittenPart(part);
    bool dropsAxis = written != part.get();
    SmallVector<OpFoldResult> lengths = sizes.of(written);
    MemRefType dense = getDenseType(written);
    for (auto [length, declared] : llvm::zip_equal(lengths, dense.getShape()))
      if (ShapedType::isDynamic(declared))
        length = sizes.toValue(length);
    if (dropsAxis)
      lengths.insert(lengths.begin() + axis, sizes.constant(1));

    auto [steps, offset] = memref::SubViewOp::inferResultType(cast<MemRefType>(buffer.getType()),
                                                              offsets, lengths, strides)
                               .getStridesAndOffset();
    if (dropsAxis)
      steps.erase(steps.begin() + axis);
    MemRefType type = MemRefType::Builder(dense).setLayout(
        StridedLayoutAttr::get(builder.getContext(), offset, steps));
    bind(builder, written,
         memref::SubViewOp::create(builder, concat.getLoc(), type, buffer, offsets, lengths,
                                   strides));
    offsets[axis] = sizes.compute<arith::AddIOp>(offsets[axis], lengths[axis]);
  }
}

void Binder::bind(OpBuilder &builder, Value tensor, Value buffer) {
  if (auto concat = tensor.getDefiningOp<tensor::ConcatOp>())
    bindParts(builder, concat, buffer);
  else if (auto fused = tensor.getDefiningOp<DestinationStyleOpInterface>())
    fused.getTiedOpOperand(cast<OpResult>(tensor))->set(toTensor(builder, tensor, buffer));
  else
    tensor.replaceAllUsesWith(toTensor(builder, tensor, buffer));
}

void Binder::bindResults() {
  for (Value result : func.front().getTerminator()->getOperands()) {
    MemRefType type = getDenseType(result);
    Value output = func.front().addArgument(type, result.getLoc());
    SmallVector<Value> dynamicSizes = sizes.dynamicSizes(type, sizes.of(result));
    ResultShapeOp::create(sizes.getBuilder(), result.getLoc(), output, dynamicSizes);
    Value written = getWrittenTensor(result);
    returned.insert(written);
    OpBuilder builder(getFirstWriter(written));
    if (auto expand = result.getDefiningOp<tensor::ExpandShapeOp>())
      output = memref::CollapseShapeOp::create(builder, result.getLoc(), getDenseType(written),
                                               output, expand.getReassociationIndices());
    bind(builder, written, output);
  }
}

void Binder::bindTemporaries() {
  // Views and parts live in the memory of their owner.
  DenseMap<Value, Value> owners;
  auto getOwner = [&](Value tensor) { return owners.lookup_or(tensor, tensor); };
  for (auto concat : func.getOps<tensor::ConcatOp>())
    for (OpOperand &part : concat->getOpOperands())
      owners[getWrittenPart(part)] = concat;

  llvm::MapVector<Value, Temporary> temporaries;
  for (auto [time, op] : llvm::enumerate(func.front())) {
    auto touch = [&, now = static_cast<unsigned>(time)](Value tensor) {
      Value owner = getOwner(tensor);
      Operation *source = owner.getDefiningOp();
      if (!returned.contains(owner) &&
          (isFused(source) || isa_and_present<tensor::EmptyOp, tensor::ConcatOp>(source)))
        temporaries.insert({owner, {owner, now, now}}).first->second.last = now;
    };
    if (isView(&op)) {
      owners[op.getResult(0)] = getOwner(op.getOperand(0));
      touch(op.getResult(0));
    } else if (isFused(&op)) {
      llvm::for_each(cast<DestinationStyleOpInterface>(op).getDpsInputs(), touch);
      llvm::for_each(op.getResults(), touch);
    }
  }

  Workspace workspace(sizes, func.getLoc(), llvm::to_vector(llvm::make_second_range(temporaries)));
  for (Value tensor : llvm::make_first_range(temporaries)) {
    OpBuilder builder(getFirstWriter(tensor));
    bind(builder, tensor, workspace.createView(builder, tensor));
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

static LogicalResult bindMemory(func::FuncOp func, DenseMap<Operation *, Value> &concatBuffers) {
  HostSizes sizes(func);
  if (failed(collectSizes(func, sizes)) || failed(checkWriters(func.front())) ||
      failed(insertSizeChecks(func.front(), sizes)))
    return failure();
  Binder binder(func, sizes, concatBuffers);
  binder.bindResults();
  binder.bindTemporaries();
  return success();
}

static FailureOr<Value> transposeBuffer(OpBuilder &builder, linalg::TransposeOp op) {
  auto type = bufferization::getBufferType(op.getInput(), bufferization::BufferizationOptions(),
                                           bufferization::BufferizationState());
  if (failed(type))
    return failure();
  Value buffer = bufferization::ToBufferOp::create(builder, op.getLoc(), *type, op.getInput());
  auto order =
      AffineMapAttr::get(AffineMap::getPermutationMap(op.getPermutation(), op.getContext()));
  return memref::TransposeOp::create(builder, op.getLoc(), buffer, order).getResult();
}

/// Replaces the two ops that upstream would bufferize as copies.
static LogicalResult avoidCopies(Block &block, const DenseMap<Operation *, Value> &concatBuffers) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!isa<linalg::TransposeOp, tensor::ConcatOp>(op))
      continue;
    OpBuilder builder(&op);
    auto transpose = dyn_cast<linalg::TransposeOp>(op);
    FailureOr<Value> buffer =
        transpose ? transposeBuffer(builder, transpose) : concatBuffers.at(&op);
    if (failed(buffer))
      return failure();
    op.getResult(0).replaceAllUsesWith(toTensor(builder, op.getResult(0), *buffer));
    Operation *init = transpose ? transpose.getInit().getDefiningOp() : nullptr;
    op.erase();
    if (isa_and_present<tensor::EmptyOp>(init) && init->use_empty())
      init->erase();
  }
  return success();
}

static LogicalResult bufferize(func::FuncOp func) {
  if (failed(checkSignature(func)))
    return failure();
  eraseDeadOps(func.front());
  DenseMap<Operation *, Value> concatBuffers;
  if (failed(bindMemory(func, concatBuffers)))
    return failure();
  eraseDeadOps(func.front());
  bufferization::BufferizationState state;
  if (failed(rewriteSignature(func)) || failed(avoidCopies(func.front(), concatBuffers)) ||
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
