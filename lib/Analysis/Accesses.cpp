#include "tile/Analysis/Accesses.h"

#include "tile/Analysis/Facts.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

int mlir::tile::majorDim(GlobalAccess op) {
  ArrayRef<int32_t> dims = op.getDims();
  if (dims[kRow] < 0 || dims[kColumn] < 0)
    return dims[kRow] < 0 ? kColumn : kRow;
  if (op.getGather())
    return dims[kRow] == 0 ? kColumn : kRow;
  int contiguous = contiguousDim(op.getMemref().getType());
  if (llvm::is_contained(dims, contiguous))
    return dims[kRow] == contiguous ? kRow : kColumn;
  return dims[kRow] > dims[kColumn] ? kRow : kColumn;
}

bool mlir::tile::isContiguous(GlobalAccess op) {
  int dim = op.getDims()[majorDim(op)];
  return dim >= 0 && dim == contiguousDim(op.getMemref().getType()) &&
         (dim != 0 || !op.getGather());
}

int mlir::tile::provenWidth(GlobalAccess op) {
  if (!isContiguous(op))
    return 1;
  int major = majorDim(op), dim = op.getDims()[major];
  int64_t width =
      knownAlignment(op.getMemref()) / bytesOf(op.getMemref().getType().getElementType());
  width = std::gcd(width, knownDivisor(op.getIndices()[dim]));
  if (!op.getInBounds()[major])
    width = std::gcd(width, op.getEnd(major) ? knownDivisor(op.getEnd(major))
                                             : knownSizeDivisor(op.getMemref(), dim));
  return static_cast<int>(width);
}

bool mlir::tile::suitsTensorMap(Value memref) {
  constexpr int kMaxRank = 5;
  auto type = cast<MemRefType>(memref.getType());
  return type.getRank() <= kMaxRank && contiguousDim(type) >= 0 &&
         knownAlignment(memref) == kVectorBytes;
}

bool mlir::tile::suitsTensorStore(Value memref) {
  return suitsTensorMap(memref) && knownVectorBytes(memref) == kVectorBytes;
}

SharedAccess mlir::tile::copyAccess(const Kernel &kernel, GlobalAccess op, Value buffer,
                                    int width) {
  Crew crew = kernel.crew(op);
  if (auto alloc = buffer.getDefiningOp<AllocOp>())
    crew.teams = static_cast<int>(alloc.getTeams());
  // Lone elements go in pairs or fours, since a thread's word costs no more than its half.
  SharedTile tile = cast<SharedType>(buffer.getType()).getTile();
  int run = std::max(width, 4 / tile.elementBytes);
  bool fills = isa<CopyOp>(op);
  if (fills && tile.layout.contiguous != majorDim(op))
    return {transposingLayout(tile.shape, majorDim(op), run, tile.elementBytes, crew),
            Direction::Write, kVectorBytes / tile.elementBytes};
  if (fills && op.getGather())
    return {gatheringLayout(tile.shape, majorDim(op), run, tile.elementBytes, crew),
            Direction::Write, run};
  return {coalescedLayout(op.getTileShape(), majorDim(op), fills ? run : width, crew),
          fills ? Direction::Write : Direction::Read, fills ? run : width};
}

SmallVector<int, 2> mlir::tile::copyOutWidths(CopyOutOp op) {
  MemRefType type = op.getMemref().getType();
  int proven = provenWidth(op), whole = kVectorBytes / bytesOf(type.getElementType());
  bool mayAlign =
      isContiguous(op) && llvm::all_of(type.getStridesAndOffset().first, [&](int64_t s) {
        return s == 1 || ShapedType::isDynamic(s) || s % whole == 0;
      });
  if (proven < whole && mayAlign)
    return {whole, proven};
  return {proven};
}

RegisterLayout mlir::tile::repeatAlong(RegisterLayout layout, int dim) {
  for (Factor &factor : llvm::concat<Factor>(layout.registers, layout.lanes, layout.warps))
    if (factor.dim == dim)
      factor.step = 0;
  return layout;
}

SharedAccess mlir::tile::readAccess(ReadOp op) {
  RegisterLayout layout = op.getType().getLayout().getValue();
  for (int dim : {kRow, kColumn})
    if (op.getBuffer().getType().getShape()[dim] == 1)
      layout = repeatAlong(layout, dim);
  return {layout, Direction::Read};
}

SharedAccess mlir::tile::operandAccess(const Kernel &kernel, MmaOp op, bool isLhs) {
  MmaTiling tiling = kernel.tiling(op);
  if (isLhs)
    return {tiling.lhs(), Direction::Read, std::nullopt, Point{tiling.shape[kRow], tiling.depth()}};
  return {tiling.rhs(), Direction::Read, std::nullopt,
          Point{tiling.depth(), tiling.shape[kColumn]}};
}

SmallVector<SharedAccess, 2> mlir::tile::threadAccesses(const Kernel &kernel, OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto read = dyn_cast<ReadOp>(op))
    return {readAccess(read)};
  if (auto write = dyn_cast<WriteOp>(op))
    return {{write.getFragment().getType().getLayout().getValue(), Direction::Write}};
  if (auto mma = dyn_cast<MmaOp>(op); mma && !kernel.multipliesInSharedMemory())
    return {operandAccess(kernel, mma, &use == &mma.getLhsMutable())};
  if (auto copy = dyn_cast<CopyOp>(op)) {
    bool linear = copy.getEngine() == CopyEngine::Async && kernel.target.asyncCopiesAreLinear;
    if (copy.getEngine() != CopyEngine::Tensor && !linear)
      return {copyAccess(kernel, copy, use.get(), provenWidth(copy))};
  }
  if (auto copy = dyn_cast<CopyOutOp>(op))
    return llvm::map_to_vector<2>(
        copyOutWidths(copy), [&](int width) { return copyAccess(kernel, copy, use.get(), width); });
  return {};
}
