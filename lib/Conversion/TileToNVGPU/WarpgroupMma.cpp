// wgmma, with the weights as its first operand. Its flexible N then follows the tile's rows.

#include "Emitters.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// An operand in shared memory, as the PTX manual's "matrix descriptor" describes it.
class Descriptor {
public:
  Descriptor(const SharedTile &tile, int depthDim, Int address)
      : tile(tile), contiguousInDepth(tile.layout.contiguous == depthDim),
        base(((address & kAddressMask) / kUnit).toI64() | fixedFields()) {}

  /// The descriptor of the part of the operand that starts at `origin`.
  Value at(Point origin) const {
    return base + tile.orderedOffset(origin[kRow], origin[kColumn]) / kUnit;
  }

  bool isContiguousInDepth() const { return contiguousInDepth; }

private:
  static constexpr int kUnit = 16, kAddressMask = 0x3FFFF;

  int64_t fixedFields() const {
    // From one panel to the next, which only a transposed operand crosses in one instruction.
    uint64_t leading = contiguousInDepth ? 1 : tile.panelBytes() / kUnit;
    uint64_t eightLines = 8 * tile.lineBytes() / kUnit;
    // 1, 2 and 3 stand for swizzles of 128, 64 and 32 bytes.
    uint64_t swizzle = 4 - tile.layout.swizzle.size();
    return static_cast<int64_t>(leading << 16 | eightLines << 32 | swizzle << 62);
  }

  SharedTile tile;
  bool contiguousInDepth;
  Int base;
};

} // namespace

/// Whether `second` can be issued while `first` is still running.
static bool overlaps(Operation *first, Operation *second) {
  auto next = dyn_cast_or_null<MmaOp>(second);
  return isa_and_nonnull<MmaOp>(first) && next && next.getAccumulator().getDefiningOp() != first;
}

void HopperEmitter::emitWarpgroupMma(MmaOp op) {
  MmaTiling tiling = kernel.tiling(op);
  const MatrixInstruction &instruction = *tiling.instruction;
  auto [alongRows, alongColumns] = tiling.repeats();
  int steps = alongRows;
  if (std::optional<int64_t> rows = op.getRows() ? getConstantIntValue(op.getRows()) : std::nullopt)
    steps = static_cast<int>(
        std::clamp<int64_t>(llvm::divideCeilSigned(*rows, instruction.m), 1, alongRows));

  SharedTile lhsTile = op.getLhs().getType().getTile(), rhsTile = op.getRhs().getType().getTile();
  Int firstColumn = Int(builder, warp) / kWarpgroup * (int64_t{alongColumns} * instruction.n);
  Descriptor lhs(lhsTile, kColumn, sharedAddress({builder, buffers.lookup(op.getLhs())}));
  Descriptor rhs(rhsTile, kRow,
                 sharedAddress(Int(builder, buffers.lookup(op.getRhs())) +
                               rhsTile.orderedOffset(i32(0), firstColumn)));

  // Each instruction works on the leading registers of its columns, as many as the rows need.
  auto splat = op.getAccumulator().getDefiningOp<SplatOp>();
  bool startsAtZero = splat && matchPattern(splat.getValue(), m_PosZeroFloat());
  Registers before = fragments[op.getAccumulator()];
  // Whatever is computed from the rows that nobody needs then folds away.
  Registers sums(before.size(), LLVM::PoisonOp::create(builder, builder.getF32Type()));
  size_t perStep = count(instruction.accumulator.registers);
  auto registersOf = [&](Registers &all, size_t column) {
    return MutableArrayRef(all).slice(perStep * column * alongRows, perStep * steps);
  };
  auto type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(), SmallVector<Type>(perStep * steps, builder.getF32Type()));
  SmallVector<Value> accumulators(alongColumns, LLVM::PoisonOp::create(builder, type));
  for (auto [column, accumulator] : llvm::enumerate(accumulators))
    for (auto [index, sum] : llvm::enumerate(registersOf(startsAtZero ? sums : before, column)))
      accumulator =
          LLVM::InsertValueOp::create(builder, accumulator, sum, static_cast<int64_t>(index));

  using NVVM::MMALayout, NVVM::WGMMATypes;
  Type operands = op.getLhs().getType().getElementType();
  WGMMATypes element = operands.isF16()                ? WGMMATypes::f16
                       : operands.isBF16()             ? WGMMATypes::bf16
                       : isa<Float8E5M2Type>(operands) ? WGMMATypes::e5m2
                                                       : WGMMATypes::e4m3;
  auto shape =
      builder.getAttr<NVVM::MMAShapeAttr>(instruction.n, steps * instruction.m, instruction.k);
  if (!overlaps(op->getPrevNode(), op))
    NVVM::WgmmaFenceAlignedOp::create(builder);
  for (int k = 0; k < lhsTile.shape[kColumn]; k += instruction.k)
    for (auto [column, accumulator] : llvm::enumerate(accumulators))
      accumulator = NVVM::WgmmaMmaAsyncOp::create(
          builder, type, accumulator, rhs.at({k, static_cast<int>(column) * instruction.n}),
          lhs.at({0, k}), shape, element, element, WGMMATypes::f32,
          k == 0 && startsAtZero ? NVVM::WGMMAScaleOut::zero : NVVM::WGMMAScaleOut::one,
          NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one,
          rhs.isContiguousInDepth() ? MMALayout::row : MMALayout::col,
          lhs.isContiguousInDepth() ? MMALayout::col : MMALayout::row, nullptr);
  if (!overlaps(op, op->getNextNode())) {
    NVVM::WgmmaGroupSyncAlignedOp::create(builder);
    NVVM::WgmmaWaitGroupSyncOp::create(builder, op.getLagging() ? 1 : 0);
  }

  for (auto [column, accumulator] : llvm::enumerate(accumulators))
    for (auto [index, sum] : llvm::enumerate(registersOf(sums, column)))
      sum = LLVM::ExtractValueOp::create(builder, accumulator, static_cast<int64_t>(index));
  fragments[op] = std::move(sums);
}

/// Without this, LLVM moves arithmetic on the sums up past the wait for them.
static void pin(ImplicitLocOpBuilder &builder, ArrayRef<Value *> sums) {
  SmallVector<Value> operands(llvm::make_pointee_range(sums));
  SmallVector<std::string> constraints(sums.size(), "=f");
  for (size_t index = 0; index < sums.size(); ++index)
    constraints.push_back(std::to_string(index));
  auto type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(), SmallVector<Type>(sums.size(), builder.getF32Type()));
  Value pinned = LLVM::InlineAsmOp::create(builder, type, operands, "",
                                           llvm::join(constraints, ","), /*has_side_effects=*/true,
                                           /*is_align_stack=*/false, LLVM::TailCallKind::None,
                                           nullptr, nullptr)
                     .getRes();
  for (auto [index, sum] : llvm::enumerate(sums))
    *sum = LLVM::ExtractValueOp::create(builder, pinned, static_cast<int64_t>(index));
}

void HopperEmitter::finishLaggingProducts(scf::ForOp loop) {
  auto lagging =
      llvm::filter_to_vector(loop.getOps<MmaOp>(), [](MmaOp op) { return op.getLagging(); });
  if (!kernel.multipliesInSharedMemory() || lagging.empty())
    return;
  NVVM::WgmmaWaitGroupSyncOp::create(builder, 0);
  for (MmaOp op : lagging)
    for (OpOperand &yielded : op->getUses()) {
      // The rows that the instructions skipped are poison, and take no registers.
      Registers inLoop = fragments[op];
      Registers &sums = fragments[loop.getResult(yielded.getOperandNumber())];
      SmallVector<Value *> computed;
      for (auto [sum, last] : llvm::zip_equal(sums, inLoop))
        if (!last.getDefiningOp<LLVM::PoisonOp>())
          computed.push_back(&sum);
      pin(builder, computed);
    }
}
