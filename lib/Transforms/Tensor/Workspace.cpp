#include "Workspace.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tile;

/// In bytes. It is what `cudaMalloc` gives, and suits every copy engine.
static constexpr int64_t kSlotAlignment = 256;

unsigned Workspace::acquire(Value tensor) {
  unsigned bits = getElementTypeOrSelf(tensor).getIntOrFloatBitWidth();
  OpFoldResult bytes = sizes.constant(llvm::divideCeil(bits, 8));
  for (OpFoldResult size : sizes.of(tensor))
    bytes = sizes.compute<arith::MulIOp>(size, bytes);

  if (freeSlots.empty()) {
    slotBytes.push_back(bytes);
    return slotBytes.size() - 1;
  }
  unsigned slot = freeSlots.pop_back_val();
  slotBytes[slot] = sizes.compute<arith::MaxSIOp>(slotBytes[slot], bytes);
  return slot;
}

void Workspace::allocate(Location loc) {
  if (slotBytes.empty())
    return;
  OpFoldResult alignment = sizes.constant(kSlotAlignment);
  OpFoldResult total = sizes.constant(0);
  for (OpFoldResult bytes : slotBytes) {
    OpFoldResult offset = sizes.compute<arith::MulIOp>(
        sizes.compute<arith::CeilDivSIOp>(total, alignment), alignment);
    slotOffsets.push_back(offset);
    total = sizes.compute<arith::AddIOp>(offset, bytes);
  }
  OpBuilder &builder = sizes.getBuilder();
  auto type = MemRefType::get({ShapedType::kDynamic}, builder.getI8Type());
  allocation = memref::AllocOp::create(builder, loc, type, sizes.toValue(total),
                                       builder.getI64IntegerAttr(kSlotAlignment));
}

Value Workspace::createView(OpBuilder &builder, unsigned slot, Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return memref::ViewOp::create(
      builder, tensor.getLoc(), MemRefType::get(type.getShape(), type.getElementType()), allocation,
      sizes.toValue(slotOffsets[slot]), sizes.dynamicSizes(type, sizes.of(tensor)));
}
