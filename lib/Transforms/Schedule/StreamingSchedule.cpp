// Schedules for kernels that multiply nothing. Each block takes one tile whose sides are powers of
// two: a vector or two for each thread, or less if that covers the work.

#include "ProductSchedule.h"

#include "tile/Analysis/ElementwiseTiling.h"
#include "tile/Dialect/Shapes.h"

using namespace mlir;
using namespace mlir::tile;

/// The smallest power of two that covers `size`, up to `most`.
static int fit(int64_t size, int most) {
  return ShapedType::isDynamic(size) ? most
                                     : static_cast<int>(std::min<uint64_t>(
                                           llvm::PowerOf2Ceil(std::max<int64_t>(size, 1)), most));
}

/// Narrower and taller tiles waste less past the end of each row.
static int fitColumns(int64_t size, int most) {
  constexpr int kShortestRun = 64, kLongestRagged = 256;
  int columns = fit(size, most);
  if (ShapedType::isDynamic(size) || size % kShortestRun != 0)
    return std::min(columns, kLongestRagged);
  while (size % columns != 0)
    columns /= 2;
  return columns;
}

Choice mlir::tile::chooseStreamingSchedule(Operation *op, const Target &target) {
  constexpr int kWarps = 4, kTransposedSide = 64, kSortingThreads = 1024;
  Schedule schedule{.instruction = &target.instructions.back(), .m = 1, .k = 1};
  if (isa<FusedRouteOp>(op)) {
    // A block's warps place their slots one after another, so short runs are quicker.
    constexpr int kSortingRun = 128;
    schedule.n = kSortingRun;
    schedule.warps = {1, kSortingThreads / target.lanes};
    return {schedule, "a short run of slots for each block, and the largest block to count them"};
  }

  auto elementwise = dyn_cast<ElementwiseOp>(op);
  auto output =
      cast<MemRefType>(cast<DestinationStyleOpInterface>(op).getDpsInits().front().getType());
  std::array<int64_t, 2> sizes{1, output.hasStaticShape() ? output.getNumElements()
                                                          : ShapedType::kDynamic};
  std::optional<ElementwiseTiling> tiling;
  if (elementwise)
    tiling.emplace(elementwise);
  if (!tiling || !tiling->flat)
    for (int dim : {kRow, kColumn})
      sizes[dim] = !tiling                 ? output.getDimSize(dim)
                   : tiling->dims[dim] < 0 ? 1
                                           : output.getDimSize(tiling->dims[dim]);

  int widest = std::max(2, bytesOf(output.getElementType()));
  for (Value input :
       elementwise ? OperandRange(elementwise.getInputs()) : op->getOperands().take_front())
    widest = std::max(widest, bytesOf(getElementTypeOrSelf(input)));
  // Two loads in flight for each thread are enough to keep the memory busy.
  int vectors = elementwise && elementwise.getInputs().size() < 2 ? 2 : 1;
  int perWarp = target.lanes * kVectorBytes / widest * vectors, most = kWarps * perWarp;

  if (elementwise && elementwise.getInitScale()) {
    schedule.n = kScaleBlock;
  } else if (tiling && tiling->transposes) {
    schedule.n = fit(sizes[kColumn], kTransposedSide);
    most = std::max(most, kTransposedSide * kTransposedSide / widest);
  } else {
    schedule.n = sizes[kRow] == 1 ? fit(sizes[kColumn], most) : fitColumns(sizes[kColumn], most);
  }
  schedule.m = fit(sizes[kRow], std::max(1, most / schedule.n));
  schedule.warps = {1, std::clamp(schedule.m * schedule.n / perWarp, 1, kWarps)};
  return {schedule, "one tile for each block"};
}
