// Copies by Hopper's tensor engine. One thread issues them, a box at a time.

#include "Emitters.h"

#include "tile/Analysis/Facts.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

/// The memref's dimensions, from the contiguous one outwards.
static SmallVector<int32_t> mapOrder(GlobalAccess op) {
  int major = majorDim(op);
  SmallVector<int32_t> order{op.getDims()[major], op.getDims()[1 - major]};
  for (int dim = static_cast<int>(op.getIndices().size()); dim-- > 0;)
    if (!llvm::is_contained(order, dim))
      order.push_back(dim);
  return order;
}

/// A box is one panel wide, and takes as much of the other dimension as the engine allows.
static Point largestBox(const SharedTile &tile, Point shape) {
  constexpr int kMaxSide = 256;
  int outer = 1 - tile.layout.contiguous;
  shape[tile.layout.contiguous] = tile.panel();
  if (shape[outer] > kMaxSide)
    shape[outer] = std::gcd(shape[outer], kMaxSide);
  return shape;
}

static SmallVector<Point> boxOrigins(Point shape, Point box) {
  SmallVector<Point> origins;
  for (int row = 0; row < shape[kRow]; row += box[kRow])
    for (int column = 0; column < shape[kColumn]; column += box[kColumn])
      origins.push_back({row, column});
  return origins;
}

Value HopperEmitter::tensorMap(GlobalAccess op, const SharedTile &tile, Point box) {
  SmallVector<int32_t> order = mapOrder(op);
  SmallVector<int32_t> sides{box[tile.layout.contiguous], box[1 - tile.layout.contiguous]};
  sides.resize(order.size(), 1);
  Value &map = tensorMaps[{op.getMemref(), builder.getDenseI32ArrayAttr(sides), order[1]}];
  if (map)
    return map;
  tensorMapArguments.push_back(static_cast<int32_t>(function.front().getNumArguments()));
  map = addArgument(TensorMapOp::create(host, builder.getType<LLVM::LLVMPointerType>(),
                                        op.getMemref(), order, sides, tile.lineBytes()));
  return map;
}

SmallVector<Value> HopperEmitter::coordinates(GlobalAccess op, Position position) {
  return llvm::map_to_vector(mapOrder(op), [&](int32_t dim) -> Value {
    Int start = scalar(op.getIndices()[dim]).toI32();
    if (!llvm::is_contained(op.getDims(), dim))
      return start;
    return start + position[op.getDims()[kRow] == dim ? kRow : kColumn];
  });
}

void HopperEmitter::emitTensorLoad(CopyOp op) {
  constexpr int kPatternRows = 8;
  SharedTile tile = op.getTile().getType().getTile();
  int outer = 1 - tile.layout.contiguous;
  Point box = largestBox(tile, tile.shape);
  // Boxes of loose rows are as high as a row step, and those past the end are not copied at all.
  std::optional<Int> rows = op.getLooseRows() ? limit(op, kRow) : std::nullopt;
  if (int step = static_cast<int>(kernel.schedule.getRowStep());
      rows && outer == kRow && step % kPatternRows == 0)
    box[kRow] = std::gcd(box[kRow], step);
  int sharers = op.getMulticast() ? cluster() : 1;
  if (box[outer] == tile.shape[outer] && box[outer] % (kPatternRows * sharers) == 0)
    box[outer] /= sharers;

  auto ring = op.getTile().getDefiningOp<AcquireOp>().getRing().getDefiningOp<RingOp>();
  Value map = tensorMap(op, tile, box), full = signal(ring, load(rings[ring].producer.slot), true);
  Value receivers =
      sharers > 1 ? Int::constant(builder, builder.getI16Type(), (1 << sharers) - 1) : Value();
  Int start(builder, buffers.lookup(op.getTile()));
  auto issue = [&](Position origin) {
    // With a predicate the op takes a plain shared address, and needs no newer PTX.
    NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
        builder, sharedPointer(start + tile.orderedOffset(origin[kRow], origin[kColumn])), map,
        coordinates(op, origin), full, ValueRange(), receivers, Value(), NVVM::TMALoadMode::TILE,
        /*isCTAOnly=*/false, nullptr, always());
  };

  // The blocks of a cluster take turns at the boxes along the outer dimension.
  Point panels = tile.shape;
  panels[outer] = box[outer];
  Int end = rows && outer == kRow ? rows->max(0) : i32(tile.shape[outer]);
  when({builder, issuer}, [&] {
    auto body = [&](OpBuilder &, Location, Value along, ValueRange) {
      for (Point origin : boxOrigins(panels, box)) {
        Position position{i32(origin[kRow]), i32(origin[kColumn])};
        position[outer] = {builder, along};
        issue(position);
      }
      scf::YieldOp::create(builder);
    };
    scf::ForOp::create(builder, blockId() % sharers * box[outer], end,
                       i32(int64_t{box[outer]} * sharers), ValueRange(), body);
  });
  int bytes = panels[kRow] * panels[kColumn] * tile.elementBytes;
  expectedBytes = Int(builder, expectedBytes) + end.ceilDiv(box[outer]) * bytes;
}

void HopperEmitter::emitTensorStore(CopyOutOp op) {
  SharedTile tile = op.getTile().getType().getTile();
  auto alloc = op.getTile().getDefiningOp<AllocOp>();
  int teams = alloc ? static_cast<int>(alloc.getTeams()) : 1;
  Point share{tile.shape[kRow], tile.shape[kColumn] / teams};
  Point box = largestBox(tile, share);
  Value map = tensorMap(op, tile, box);

  // The engine clips at the memref's edge but not at a group's, and wants an aligned start.
  GlobalAccess access = op;
  Int suitsEngine = always();
  for (int dim : {kRow, kColumn})
    if (std::optional<Int> inside = access.getEnd(dim) ? limit(op, dim) : std::nullopt)
      suitsEngine = suitsEngine & inside->equals(tile.shape[dim]);
  Value first = op.getIndices()[op.getDims()[tile.layout.contiguous]];
  if (int vector = kVectorBytes / tile.elementBytes; knownDivisor(first) < vector)
    suitsEngine = suitsEngine & (scalar(first) % vector).equals(0);

  auto byEngine = [&] {
    Int leader = isLeader(teams), start(builder, buffers.lookup(op.getTile()));
    Int teamColumn = Int(builder, warp) / (crew.warps / teams) % teams * share[kColumn];
    for (Point origin : boxOrigins(share, box)) {
      Position position{i32(origin[kRow]), teamColumn + origin[kColumn]};
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          builder, map,
          sharedPointer(start + tile.orderedOffset(position[kRow], position[kColumn])),
          coordinates(op, position), Value(), NVVM::TMAStoreMode::TILE, leader);
    }
  };
  when(suitsEngine, byEngine, [&] { copyOutByThreads(op); });
  // Barriers count these groups, so there is one even if it is empty.
  NVVM::CpAsyncBulkCommitGroupOp::create(builder);
}
