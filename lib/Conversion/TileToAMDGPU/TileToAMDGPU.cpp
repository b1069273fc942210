// The instructions of CDNA: buffer loads, direct-to-LDS copies, transposed reads and MFMA.

#include "tile/Conversion/KernelEmitter.h"
#include "tile/Conversion/KernelPasses.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CONVERTTILETOAMDGPU
#include "tile/Conversion/KernelPasses.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

class CdnaEmitter : public KernelEmitter {
public:
  using KernelEmitter::KernelEmitter;

private:
  Int threadId() override {
    auto range = LLVM::ConstantRangeAttr::get(builder.getContext(), 32, 0,
                                              int64_t{kernel.warps()} * crew.lanes);
    return {builder, ROCDL::ThreadIdXOp::create(builder, builder.getI32Type(), range)};
  }

  Int blockId() override {
    return {builder, ROCDL::BlockIdXOp::create(builder, builder.getI32Type())};
  }

  void annotate(gpu::LaunchFuncOp) override {
    constexpr int kSimds = 4;
    std::string threads = std::to_string(kernel.warps() * crew.lanes);
    function->setAttr("rocdl.flat_work_group_size", builder.getStringAttr(threads + "," + threads));
    // The back end cannot see dynamic LDS, so it is told how many waves will really be resident.
    int waves = llvm::divideCeilSigned(
        kernel.warps() * static_cast<int>(kernel.schedule.getBlocks()), kSimds);
    if (kernel.schedule.getPiece())
      function->setAttr("rocdl.waves_per_eu", builder.getI32IntegerAttr(waves));
  }

  Int shuffle(Int value, Int source) override {
    return {builder, ROCDL::DsBpermuteOp::create(builder, value.type(),
                                                 (source & (crew.lanes - 1)) * 4, value)};
  }

  Int broadcast(Int value, Int source) override {
    return {builder, ROCDL::ReadlaneOp::create(builder, value.type(), value, source)};
  }

  Int ballot(Int condition) override {
    return {builder, ROCDL::BallotOp::create(builder, builder.getI64Type(), condition)};
  }

  void synchronize(int) override { amdgpu::LDSBarrierOp::create(builder); }

  char registerClass(Type) override { return 'v'; }

  Value exp2(Value x) override { return ROCDL::ROCDLExp2::create(builder, x.getType(), x); }
  Value reciprocal(Value x) override { return ROCDL::ROCDLRcp::create(builder, x.getType(), x); }

  Type offsetType() override { return builder.getI32Type(); }
  bool hasScalarOffsets() override { return true; }

  /// A buffer starts at each tile, so tensors may be of any size, but one tile must fit a buffer,
  /// with its shift.
  void checkWindow(GlobalAccess op) override {
    if (!checkedWindows
             .insert({op.getMemref(), op.getTileShape()[kRow], op.getTileShape()[kColumn]})
             .second)
      return;
    auto metadata = memref::ExtractStridedMetadataOp::create(host, op.getMemref());
    SmallVector<OpFoldResult> sizes = metadata.getConstifiedMixedSizes(),
                              strides = metadata.getConstifiedMixedStrides();
    auto value = [&](OpFoldResult number) {
      return isa<Value>(number) ? Int(host, cast<Value>(number))
                                : Int::index(host, *getConstantIntValue(number));
    };
    Int span = Int::index(host, 1);
    for (auto [dim, extent] : llvm::zip_equal(op.getDims(), op.getTileShape()))
      if (dim >= 0)
        span = span + (value(sizes[dim]).min(extent) - 1) * value(strides[dim]);
    Int fits =
        span <= (kShiftReach - kVectorBytes) / bytesOf(op.getMemref().getType().getElementType());
    if (!fits.isAlwaysTrue())
      cf::AssertOp::create(
          host, fits,
          "expected strides with which a tile spans under 1 GiB, half the reach of an AMD buffer");
  }

  /// The hardware's range check is the mask: it reads zero and drops writes past a buffer's end.
  static Int maskedOffset(const GlobalAddress &address) {
    return address.inside.select(address.offset,
                                 cast<MemRefType>(address.window.getType()).getDimSize(0));
  }

  static bool suitsBuffer(const GlobalAddress &address) {
    return !address.offset.type().isIndex() && !getElementTypeOrSelf(address.window).isInteger(1);
  }

  Value loadGlobal(const GlobalAddress &address, VectorType type) override {
    if (!suitsBuffer(address))
      return KernelEmitter::loadGlobal(address, type);
    return amdgpu::RawBufferLoadOp::create(builder, type, address.window,
                                           Value(maskedOffset(address)),
                                           /*boundsCheck=*/true, IntegerAttr(), address.shift);
  }

  void storeGlobal(const GlobalAddress &address, Value vector) override {
    if (!suitsBuffer(address))
      return KernelEmitter::storeGlobal(address, vector);
    amdgpu::RawBufferStoreOp::create(builder, vector, address.window, Value(maskedOffset(address)),
                                     /*boundsCheck=*/true, IntegerAttr(), address.shift);
  }

  /// amdgpu.gather_to_lds has no mask, so this goes through a buffer too.
  void copyAsync(const GlobalAddress &source, Int destination, VectorType type) override {
    constexpr unsigned kResourceSpace = 8;
    // A 32-bit data format, which an untyped access ignores but needs to be valid.
    constexpr int kResourceFlags = 7 << 12 | 4 << 15;
    int bytes = bytesOf(type.getElementType());
    auto window = cast<MemRefType>(source.window.getType());
    Int start = windowAddress(source.window).toI64();
    Value resource = ROCDL::MakeBufferRsrcOp::create(
        builder, builder.getType<LLVM::LLVMPointerType>(kResourceSpace),
        LLVM::IntToPtrOp::create(builder, builder.getType<LLVM::LLVMPointerType>(), Value(start)),
        Int::constant(builder, builder.getI16Type(), 0), start.like(window.getDimSize(0) * bytes),
        i32(kResourceFlags));
    ROCDL::RawPtrBufferLoadLdsOp::create(
        builder, TypeRange(),
        ValueRange{resource, sharedPointer(destination), i32(type.getNumElements() * bytes),
                   maskedOffset(source) * bytes,
                   source.shift ? Int(builder, source.shift) * bytes : i32(0), i32(0), i32(0)});
  }

  void awaitCopies(int slots, int copies) override {
    constexpr int kMostCounted = 63;
    // The fence in amdgpu.lds_barrier would wait for the copies of later slots as well.
    amdgpu::MemoryCounterWaitOp::create(
        builder, builder.getI32IntegerAttr(std::min(slots * copies, kMostCounted)), IntegerAttr(),
        builder.getI32IntegerAttr(0), IntegerAttr(), IntegerAttr());
    ROCDL::SBarrierOp::create(builder);
  }

  Registers readSpecial(const AccessPlan &plan, Int address, Type element) override {
    return unpack(amdgpu::TransposeLoadOp::create(builder, VectorType::get(plan.width, element),
                                                  sharedMemory(element),
                                                  sharedIndex(address, element)));
  }

  Value multiply(Value lhs, Value rhs, Value accumulator) override {
    const MatrixInstruction &instruction = kernel.instruction();
    return amdgpu::MFMAOp::create(builder, instruction.m, instruction.n, instruction.k, 1, lhs, rhs,
                                  accumulator);
  }

  int carriedWidth() override { return count(kernel.instruction().accumulator.registers); }

  void emit(Operation *op) override {
    // The scheduler would sink the next slot's loads to their uses, after all the arithmetic.
    if (isa<MmaOp>(op) && isa_and_nonnull<LoadOp>(op->getPrevNode()))
      amdgpu::SchedBarrierOp::create(builder, amdgpu::sched_barrier_opt_enum::none);
    KernelEmitter::emit(op);
  }

  DenseSet<std::tuple<Value, int, int>> checkedWindows;
};

struct ConvertTileToAMDGPU : tile::impl::ConvertTileToAMDGPUBase<ConvertTileToAMDGPU> {
  void runOnOperation() override {
    auto factory = [](const Kernel &kernel,
                      gpu::GPUFuncOp function) -> std::unique_ptr<KernelEmitter> {
      return std::make_unique<CdnaEmitter>(kernel, function);
    };
    if (failed(KernelEmitter::convert(getOperation(), Vendor::Amd, factory)))
      signalPassFailure();
  }
};

} // namespace
