// wgmma, whose M is 64 and whose N is flexible. Either of the tile's operands may be its first.

#include "Emitters.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tile;

/// Divides a sum term by term, which leaves ptxas a shorter chain between a wait and its products.
static Int divideTerms(ImplicitLocOpBuilder &builder, Value sum, int64_t unit) {
  if (auto addition = sum.getDefiningOp<arith::AddIOp>())
    return divideTerms(builder, addition.getLhs(), unit) +
           divideTerms(builder, addition.getRhs(), unit);
  auto product = sum.getDefiningOp<arith::MulIOp>();
  if (int64_t factor = product ? getConstantIntValue(product.getRhs()).value_or(1) : 1;
      factor % unit == 0)
    return Int(builder, product.getLhs()) * (factor / unit);
  return Int(builder, sum) / unit;
}

namespace {

/// An operand in shared memory, as the PTX manual's "matrix descriptor" describes it.
class Descriptor {
public:
  /// The operand is `offset` bytes after the address `start`.
  Descriptor(ImplicitLocOpBuilder &builder, const SharedTile &tile, int depthDim, Int start,
             Int offset)
      : tile(tile), depthDim(depthDim),
        units((start & kAddressMask) / kUnit + divideTerms(builder, offset, kUnit)) {}

  /// The descriptor of the part of the operand that starts so far along its side and its depth.
  Value at(int side, int depth) const {
    int bytes =
        depthDim == kRow ? tile.orderedOffset(depth, side) : tile.orderedOffset(side, depth);
    // From one panel to the next, which only a transposed operand crosses in one instruction.
    int leading = isContiguousInDepth() ? 1 : tile.panelBytes() / kUnit;
    return (units + (bytes / kUnit + (leading << 16))).toI64() | highWord();
  }

  bool isContiguousInDepth() const { return tile.layout.contiguous == depthDim; }

private:
  static constexpr int kUnit = 16, kAddressMask = 0x3FFFF;

  int64_t highWord() const {
    uint64_t eightLines = 8 * tile.lineBytes() / kUnit;
    // 1, 2 and 3 stand for swizzles of 128, 64 and 32 bytes.
    uint64_t swizzle = 4 - tile.layout.swizzle.size();
    return static_cast<int64_t>(eightLines << 32 | swizzle << 62);
  }

  SharedTile tile;
  int depthDim;
  Int units;
};

} // namespace

/// Whether `second` can be issued while `first` is still running.
static bool overlaps(Operation *first, Operation *second) {
  auto next = dyn_cast_or_null<MmaOp>(second);
  return isa_and_nonnull<MmaOp>(first) && next && next.getAccumulator().getDefiningOp() != first;
}

/// The latest product like `op` in its block, if nothing needs its result any more.
static MmaOp spentProduct(MmaOp op) {
  for (Operation *earlier = op->getPrevNode(); earlier; earlier = earlier->getPrevNode())
    if (auto product = dyn_cast<MmaOp>(earlier)) {
      bool isSpent = llvm::all_of(product->getUsers(), [&](Operation *user) {
        return user->getBlock() == op->getBlock() && user->isBeforeInBlock(op);
      });
      return isSpent && product.getType() == op.getType() ? product : nullptr;
    }
  return nullptr;
}

void HopperEmitter::emitWarpgroupMma(MmaOp op) {
  MmaTiling tiling = kernel.tiling(op);
  const MatrixInstruction &instruction = *tiling.instruction;
  Point repeats = tiling.repeats(), needed = repeats;
  if (std::optional<int64_t> rows = op.getRows() ? getConstantIntValue(op.getRows()) : std::nullopt)
    needed[kRow] = static_cast<int>(std::clamp<int64_t>(
        llvm::divideCeilSigned(*rows, tiling.granule()[kRow]), 1, repeats[kRow]));
  int flexible = instruction.flexibleDim(), fixed = 1 - flexible;

  // Warpgroups lie side by side along the fixed dimension. They interleave if that is the rows.
  Int team = Int(builder, warp) / kWarpgroup;
  Position start{i32(0), i32(0)};
  start[fixed] = team * (fixed == kRow ? instruction.m : int64_t{repeats[kColumn]} * instruction.n);
  int pitch = fixed == kRow ? tiling.granule()[kRow] : instruction.n;
  SharedTile lhsTile = op.getLhs().getType().getTile(), rhsTile = op.getRhs().getType().getTile();
  auto describe = [&](Value buffer, const SharedTile &tile, int depthDim, Int offset) {
    return Descriptor(builder, tile, depthDim, sharedAddress(i32(0)),
                      Int(builder, buffers.lookup(buffer)) + offset);
  };
  std::array operands{
      describe(op.getLhs(), lhsTile, kColumn, lhsTile.orderedOffset(start[kRow], i32(0))),
      describe(op.getRhs(), rhsTile, kRow, rhsTile.orderedOffset(i32(0), start[kColumn]))};

  auto splat = op.getAccumulator().getDefiningOp<SplatOp>();
  bool startsAtZero = splat && matchPattern(splat.getValue(), m_PosZeroFloat());
  // ptxas keeps the registers of an ignored input alive, so a sum from zero takes over spent ones.
  MmaOp spent = startsAtZero ? spentProduct(op) : nullptr;
  Registers before = fragments[spent ? spent : op.getAccumulator()];
  // Whatever is computed from the rows that nobody needs then folds away.
  Registers sums(before.size(), LLVM::PoisonOp::create(builder, builder.getF32Type()));
  int perRepeat = count(instruction.accumulator.registers), length = perRepeat * needed[flexible];
  // The tile's register that is number `index` of instruction `which`.
  auto place = [&](size_t which, int index) {
    Point repeat{};
    repeat[fixed] = static_cast<int>(which);
    repeat[flexible] = index / perRepeat;
    return (repeat[kColumn] * repeats[kRow] + repeat[kRow]) * perRepeat + index % perRepeat;
  };
  auto type = LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                               SmallVector<Type>(length, builder.getF32Type()));
  SmallVector<Value> accumulators(needed[fixed], LLVM::PoisonOp::create(builder, type));
  for (auto [which, accumulator] : llvm::enumerate(accumulators))
    for (int index = 0; index < length && (spent || !startsAtZero); ++index)
      accumulator =
          LLVM::InsertValueOp::create(builder, accumulator, before[place(which, index)], index);

  using NVVM::MMALayout, NVVM::WGMMATypes;
  Type element = op.getLhs().getType().getElementType();
  WGMMATypes format = element.isF16()                ? WGMMATypes::f16
                      : element.isBF16()             ? WGMMATypes::bf16
                      : isa<Float8E5M2Type>(element) ? WGMMATypes::e5m2
                                                     : WGMMATypes::e4m3;
  auto [unit, side] = std::minmax(instruction.m, instruction.n);
  auto shape = builder.getAttr<NVVM::MMAShapeAttr>(side, needed[flexible] * unit, instruction.k);
  const Descriptor &first = operands[fixed], &second = operands[flexible];
  if (!overlaps(op->getPrevNode(), op))
    NVVM::WgmmaFenceAlignedOp::create(builder);
  for (int k = 0; k < lhsTile.shape[kColumn]; k += instruction.k)
    for (auto [which, accumulator] : llvm::enumerate(accumulators))
      accumulator = NVVM::WgmmaMmaAsyncOp::create(
          builder, type, accumulator, first.at(static_cast<int>(which) * pitch, k), second.at(0, k),
          shape, format, format, WGMMATypes::f32,
          k == 0 && startsAtZero ? NVVM::WGMMAScaleOut::zero : NVVM::WGMMAScaleOut::one,
          NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one,
          first.isContiguousInDepth() ? MMALayout::row : MMALayout::col,
          second.isContiguousInDepth() ? MMALayout::col : MMALayout::row, nullptr);
  if (!overlaps(op, op->getNextNode())) {
    NVVM::WgmmaGroupSyncAlignedOp::create(builder);
    peekAtNextSlot(op);
    // Where a thread has few rows, there are registers to read their scales while the product runs.
    if (fixed == kRow)
      for (Operation *next = op->getNextNode(); isa_and_nonnull<ReadOp>(next);
           next = next->getNextNode())
        AmpereEmitter::emit(next);
    NVVM::WgmmaWaitGroupSyncOp::create(builder, op.getLagging() ? 1 : 0);
  }

  for (auto [which, accumulator] : llvm::enumerate(accumulators))
    for (int index = 0; index < length; ++index)
      sums[place(which, index)] = LLVM::ExtractValueOp::create(builder, accumulator, index);
  fragments[op] = std::move(sums);
}

void HopperEmitter::pinComputed(Value sums, MmaOp source) {
  // The rows that the instructions skipped are poison, and take no registers.
  Registers product = fragments[source];
  SmallVector<Value *> computed;
  for (auto [sum, term] : llvm::zip_equal(fragments[sums], product))
    if (!term.getDefiningOp<LLVM::PoisonOp>())
      computed.push_back(&sum);
  pin(computed);
}

void HopperEmitter::finishLaggingProducts(scf::ForOp loop) {
  auto lagging =
      llvm::filter_to_vector(loop.getOps<MmaOp>(), [](MmaOp op) { return op.getLagging(); });
  if (lagging.empty())
    return;
  NVVM::WgmmaWaitGroupSyncOp::create(builder, 0);
  // Otherwise arithmetic on the sums moves up past the wait for them.
  for (MmaOp op : lagging)
    for (OpOperand &yielded : op->getUses())
      pinComputed(loop.getResult(yielded.getOperandNumber()), op);
}

/// Otherwise a product's sum is added up only after the next product, and both need registers.
void HopperEmitter::finishBeforeNextProduct(MapOp op) {
  auto isLater = [&](MmaOp other) { return op->isBeforeInBlock(other); };
  if (!op.getType().getElementType().isF32() ||
      llvm::none_of(op->getBlock()->getOps<MmaOp>(), isLater))
    return;
  for (Value input : op.getInputs())
    if (auto product = input.getDefiningOp<MmaOp>())
      return pinComputed(op, product);
}

/// Otherwise the sums are rounded on each path through the loop, and their halves travel apart.
void HopperEmitter::beginEpilogue(Operation *products) {
  AmpereEmitter::beginEpilogue(products);
  SmallVector<Value *> values;
  for (Value result : products->getResults())
    if (auto type = dyn_cast<FragmentType>(result.getType()); type && type.getElementType().isF32())
      llvm::append_range(values, llvm::make_pointer_range(fragments[result]));
  if (!values.empty() && kernel.multipliesInSharedMemory())
    pin(values);
}
