// The tile-lower-host pass. It does in IR what the runtime does from a manifest.

#include "tile/Analysis/Facts.h"
#include "tile/Analysis/Kernel.h"
#include "tile/Conversion/HostPasses.h"
#include "tile/Conversion/KernelPasses.h"
#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Dialect/WorkgroupOps.h"
#include "tile/Support/Int.h"
#include "tile/Target/Target.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::tile {
#define GEN_PASS_DEF_TILELOWERHOST
#include "tile/Conversion/HostPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

class HostLowering {
public:
  HostLowering(func::FuncOp function, const Target &target)
      : function(function), module(function->getParentOfType<ModuleOp>()), target(target),
        builder(function.getLoc(), function.getContext()),
        pointer(LLVM::LLVMPointerType::get(function.getContext())) {}

  LogicalResult run(SymbolTable &symbols) {
    // Only tile-bufferize states result shapes, and its one allocation is the workspace.
    if (!function.getOps<ResultShapeOp>().empty())
      for (auto alloc : llvm::make_early_inc_range(function.getOps<memref::AllocOp>()))
        moveToDevice(alloc);

    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) {
      auto launch = dyn_cast<gpu::LaunchFuncOp>(op);
      Operation *kernels = launch ? symbols.lookup(launch.getKernelModuleName()) : nullptr;
      if (kernels ? kernels->hasAttr(TileDialect::kTargetAttr)
                  : isa_and_present<TileDialect>(op->getDialect()))
        ops.push_back(op);
    });
    // Backwards, so that an op has lost its users when its turn comes.
    for (Operation *op : llvm::reverse(ops)) {
      builder.setLoc(op->getLoc());
      builder.setInsertionPoint(op);
      if (failed(lower(op)))
        return failure();
    }

    function->removeAttr(TileDialect::kTargetAttr);
    for (unsigned index : llvm::seq(function.getNumArguments()))
      for (StringRef name : {TileDialect::kAddressAlignmentAttr, TileDialect::kRowAlignmentAttr,
                             TileDialect::kTypicalShapeAttr})
        function.removeArgAttr(index, name);
    return success();
  }

private:
  LogicalResult lower(Operation *op) {
    if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
      return lowerLaunch(launch);
    if (isa<MultiprocessorsOp>(op)) {
      FailureOr<LLVM::CallOp> count =
          call("tileHostMultiprocessors", Value(Int::i32(builder, target.vendor == Vendor::Amd)),
               builder.getI64Type());
      if (failed(count))
        return failure();
      op->getResult(0).replaceAllUsesWith(Int(builder, count->getResult()).toIndex());
    } else if (isa<TileCounterOp>(op)) {
      // The launch's stream is not known here.
      op->getResult(0).replaceAllUsesWith(Int::index(builder, 0));
    } else if (auto shape = dyn_cast<ResultShapeOp>(op)) {
      checkShape(shape);
    } else if (!isa<EqualEndsOp, GroupEndsOp, PreferOp, TensorMapOp>(op) || !op->use_empty()) {
      return op->emitOpError(
          "cannot be lowered on the host; run the earlier stages of tile-pipeline first");
    }
    op->erase();
    return success();
  }

  FailureOr<LLVM::CallOp> call(StringRef name, ValueRange arguments, Type result) {
    FailureOr<LLVM::LLVMFuncOp> callee = LLVM::lookupOrCreateFn(
        builder, module, name, llvm::to_vector(arguments.getTypes()), result);
    if (failed(callee))
      return failure();
    return LLVM::CallOp::create(builder, *callee, arguments);
  }

  void moveToDevice(memref::AllocOp alloc) {
    builder.setInsertionPoint(alloc);
    Value workspace = gpu::AllocOp::create(builder, alloc.getType(), /*asyncToken=*/Type(),
                                           ValueRange(), alloc.getDynamicSizes(), ValueRange())
                          .getMemref();
    alloc.replaceAllUsesWith(workspace);
    alloc.erase();
    builder.setInsertionPoint(function.front().getTerminator());
    gpu::DeallocOp::create(builder, /*asyncToken=*/Type(), ValueRange(), workspace);
  }

  void require(Int condition, Value memref, const Twine &expectation) {
    BlockArgument argument = underlyingArgument(memref);
    std::string name =
        argument ? "argument " + std::to_string(argument.getArgNumber()) : "a buffer";
    if (!condition.isAlwaysTrue())
      cf::AssertOp::create(builder, condition,
                           ("expected " + name + " to have " + expectation).str());
  }

  void checkShape(ResultShapeOp op) {
    MemRefType type = op.getOutput().getType();
    for (int64_t dim : llvm::seq(type.getRank()))
      if (type.isDynamicDim(dim))
        require(Int(builder, op.getSizes()[type.getDynamicDimIndex(dim)])
                    .equals(Int(builder, memref::DimOp::create(builder, op.getOutput(), dim))),
                op.getOutput(), "the size of its result in dimension " + Twine(dim));
  }

  Int baseAddress(Value memref) {
    return {builder, memref::ExtractAlignedPointerAsIndexOp::create(builder, memref)};
  }

  /// Of the first element.
  Int address(memref::ExtractStridedMetadataOp metadata) {
    return baseAddress(metadata.getSource()) +
           Int(builder, metadata.getOffset()) * bytesOf(getElementTypeOrSelf(metadata.getSource()));
  }

  /// Checks what the kernels took for granted of the memory that `view` is a part of.
  void checkAlignment(Value view) {
    while (
        isa_and_present<ViewLikeOpInterface, memref::ExtractStridedMetadataOp, memref::TransposeOp>(
            view.getDefiningOp()))
      view = view.getDefiningOp()->getOperand(0);
    auto type = dyn_cast<MemRefType>(view.getType());
    if (!type || (!isa<BlockArgument>(view) && !view.getDefiningOp<memref::AllocOp>()))
      return;
    auto metadata = memref::ExtractStridedMetadataOp::create(builder, view);
    int alignment = knownAlignment(view), bytes = bytesOf(type.getElementType());
    Int offsets = address(metadata);
    int64_t extentDivisor = 1;
    for (auto [dim, stride] : llvm::enumerate(metadata.getStrides()))
      if (std::cmp_equal(dim, contiguousDim(type)))
        extentDivisor = type.isDynamicDim(dim) ? knownSizeDivisor(view, contiguousDim(type)) : 1;
      else
        offsets = offsets | Int(builder, stride) * bytes;
    require((offsets % alignment).equals(0), view,
            "an address and strides that are multiples of " + Twine(alignment) + " bytes");
    if (extentDivisor > 1)
      require((Int(builder, metadata.getSizes()[contiguousDim(type)]) % extentDivisor).equals(0),
              view,
              "a multiple of " + Twine(extentDivisor) + " elements in dimension " +
                  Twine(contiguousDim(type)));
  }

  /// At the function's entry, so that a launch in a loop does not grow the stack.
  Value allocateOnStack(Type type, unsigned alignment) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&function.front());
    return LLVM::AllocaOp::create(builder, pointer, type, Int::i32(builder, 1), alignment);
  }

  /// The descriptor itself, which the kernel takes by value.
  FailureOr<Value> encode(TensorMapOp op) {
    constexpr int kMapBytes = 128, kWordBytes = 8;
    auto metadata = memref::ExtractStridedMetadataOp::create(builder, op.getMemref());
    int bytes = bytesOf(op.getMemref().getType().getElementType());
    // These are the fields of TileTensorMapDimension.
    SmallVector<Int> words;
    for (auto [dim, box] : llvm::zip_equal(op.getOrder(), op.getBox()))
      words.append({Int(builder, metadata.getSizes()[dim]),
                    Int(builder, metadata.getStrides()[dim]) * bytes, Int::index(builder, box)});
    Type word = builder.getI64Type(),
         mapType = LLVM::LLVMArrayType::get(word, kMapBytes / kWordBytes);
    Value dimensions = allocateOnStack(LLVM::LLVMArrayType::get(word, words.size()), kWordBytes);
    for (auto [index, value] : llvm::enumerate(words))
      LLVM::StoreOp::create(
          builder, value.toI64(),
          LLVM::GEPOp::create(builder, pointer, word, dimensions,
                              ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(index)}));
    Value map = allocateOnStack(mapType, kWordBytes);
    SmallVector<Value> arguments{map,
                                 address(metadata).toI64(),
                                 Int::i32(builder, bytes),
                                 Int::i32(builder, op.getSwizzle()),
                                 Int::i32(builder, std::ssize(op.getOrder())),
                                 dimensions};
    if (failed(call("tileHostEncodeTensorMap", arguments,
                    LLVM::LLVMVoidType::get(builder.getContext()))))
      return failure();
    return LLVM::LoadOp::create(builder, mapType, map).getResult();
  }

  LogicalResult lowerLaunch(gpu::LaunchFuncOp launch) {
    // Drivers refuse an empty grid.
    auto guard = scf::IfOp::create(builder, Int(builder, launch.getGridSizeX()) > 0,
                                   /*withElseRegion=*/false);
    launch->moveBefore(guard.thenYield());
    launch->removeAttr(kStartsEarlyAttr);
    builder.setInsertionPoint(launch);
    for (OpOperand &operand : launch.getKernelOperandsMutable()) {
      if (auto map = operand.get().getDefiningOp<TensorMapOp>()) {
        checkAlignment(map.getMemref());
        FailureOr<Value> encoded = encode(map);
        if (failed(encoded))
          return failure();
        operand.set(*encoded);
      } else if (isa<MemRefType>(operand.get().getType())) {
        // Kernels take bare pointers, whichever convention the host's lowering follows.
        checkAlignment(operand.get());
        operand.set(
            LLVM::IntToPtrOp::create(builder, pointer, Value(baseAddress(operand.get()).toI64())));
      }
    }
    return success();
  }

  func::FuncOp function;
  ModuleOp module;
  const Target &target;
  ImplicitLocOpBuilder builder;
  Type pointer;
};

struct LowerHost : tile::impl::TileLowerHostBase<LowerHost> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      const Target *target = targetOf(function);
      if (target && failed(HostLowering(function, *target).run(symbols)))
        return signalPassFailure();
    }
  }
};

} // namespace
