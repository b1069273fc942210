#include "Workspace.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <map>

using namespace mlir;
using namespace mlir::tile;

/// In bytes. It is what `cudaMalloc` gives, and suits every copy engine.
static constexpr int64_t kSlotAlignment = 256;

/// Stands for a dynamic size when temporaries are ranked. A wrong guess only costs memory.
static constexpr double kGuessedSize = 4096;

namespace {

struct Slot {
  bool isFreeFor(const Temporary &temporary) const {
    auto next = tenantsByLast.lower_bound(temporary.first);
    return next == tenantsByLast.end() || next->second.first > temporary.last;
  }

  std::map<unsigned, Temporary> tenantsByLast;
};

} // namespace

static int64_t getElementBytes(Value tensor) {
  return llvm::divideCeil(getElementTypeOrSelf(tensor).getIntOrFloatBitWidth(), 8);
}

static double guessBytes(Value tensor) {
  auto bytes = static_cast<double>(getElementBytes(tensor));
  for (int64_t size : cast<ShapedType>(tensor.getType()).getShape())
    bytes *= ShapedType::isDynamic(size) ? kGuessedSize : static_cast<double>(size);
  return bytes;
}

/// The largest go first, so that they share slots with one another and the small fill the gaps.
static SmallVector<Slot> assignSlots(SmallVector<Temporary> temporaries) {
  llvm::sort(temporaries, [](const Temporary &a, const Temporary &b) {
    return std::pair(-guessBytes(a.tensor), a.first) < std::pair(-guessBytes(b.tensor), b.first);
  });
  SmallVector<Slot> slots;
  for (const Temporary &temporary : temporaries) {
    Slot *slot = llvm::find_if(slots, [&](const Slot &s) { return s.isFreeFor(temporary); });
    if (slot == slots.end())
      slot = &slots.emplace_back();
    slot->tenantsByLast[temporary.last] = temporary;
  }
  return slots;
}

OpFoldResult Workspace::countBytes(Value tensor) {
  OpFoldResult bytes = sizes.constant(getElementBytes(tensor));
  for (OpFoldResult size : sizes.of(tensor))
    bytes = sizes.compute<arith::MulIOp>(size, bytes);
  return bytes;
}

Workspace::Workspace(HostSizes &sizes, Location loc, SmallVector<Temporary> temporaries)
    : sizes(sizes) {
  if (temporaries.empty())
    return;
  OpFoldResult alignment = sizes.constant(kSlotAlignment);
  OpFoldResult total = sizes.constant(0);
  for (const Slot &slot : assignSlots(std::move(temporaries))) {
    OpFoldResult offset = sizes.compute<arith::MulIOp>(
        sizes.compute<arith::CeilDivSIOp>(total, alignment), alignment);
    OpFoldResult largest;
    for (const Temporary &tenant : llvm::make_second_range(slot.tenantsByLast)) {
      offsets[tenant.tensor] = offset;
      OpFoldResult bytes = countBytes(tenant.tensor);
      largest = largest ? sizes.compute<arith::MaxSIOp>(largest, bytes) : bytes;
    }
    total = sizes.compute<arith::AddIOp>(offset, largest);
  }
  OpBuilder &builder = sizes.getBuilder();
  auto type = MemRefType::get({ShapedType::kDynamic}, builder.getI8Type());
  allocation = memref::AllocOp::create(builder, loc, type, sizes.toValue(total),
                                       builder.getI64IntegerAttr(kSlotAlignment));
}

Value Workspace::createView(OpBuilder &builder, Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return memref::ViewOp::create(
      builder, tensor.getLoc(), MemRefType::get(type.getShape(), type.getElementType()), allocation,
      sizes.toValue(offsets.at(tensor)), sizes.dynamicSizes(type, sizes.of(tensor)));
}
