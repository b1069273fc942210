#include "GlobalAddresses.h"

using namespace mlir;
using namespace mlir::tile;

/// The dimension that the loop around `op` walks, if all of it is within a 32-bit offset's reach.
static std::optional<int> shortWalkedDim(GlobalAccess op) {
  MemRefType type = op.getMemref().getType();
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  if (!loop || op.getGather() || type.getElementType().isInteger(1))
    return std::nullopt;
  for (int dim : op.getDims()) {
    if (dim < 0 || loop.isDefinedOutsideOfLoop(op.getIndices()[dim]) || type.isDynamicDim(dim))
      continue;
    int64_t stride = type.getStridesAndOffset().first[dim];
    if (stride > 0 && type.getDimSize(dim) <= kShiftReach / bytesOf(type.getElementType()) / stride)
      return dim;
  }
  return std::nullopt;
}

KernelEmitter::GlobalAddresses::GlobalAddresses(KernelEmitter &emitter, GlobalAccess op,
                                                const RegisterLayout &layout)
    : emitter(emitter), op(op), elementBytes(bytesOf(op.getMemref().getType().getElementType())),
      thread(emitter.threadPosition(layout)),
      limits{emitter.limit(op, kRow), emitter.limit(op, kColumn)} {
  auto origin = llvm::map_to_vector<4>(op.getIndices(), [&](Value i) { return emitter.scalar(i); });
  if (op.getGather()) {
    origin.front() = origin.front().like(0);
    rows.emplace(emitter, op, layout);
  } else {
    emitter.checkWindow(op);
  }
  if (std::optional<int> dim = emitter.hasScalarOffsets() ? shortWalkedDim(op) : std::nullopt)
    shift = std::exchange(origin[*dim], origin[*dim].like(0)).toI32() *
            emitter.stride(op.getMemref(), *dim).toI32();
  Type offsets = op.getGather() ? emitter.builder.getIndexType() : emitter.offsetType();
  for (int dim : op.getDims())
    strides.push_back((dim < 0 ? emitter.i32(0) : emitter.stride(op.getMemref(), dim)).to(offsets));
  window = emitter.window(op.getMemref(), origin);
  if (!rows && offsets.isIndex() && !(strides[kRow].known() && strides[kColumn].known())) {
    Int start = emitter.windowAddress(window);
    walk = {start, start + at(thread, {0, 0}).offset * elementBytes, {0, 0}};
  }
}

GlobalAddress KernelEmitter::GlobalAddresses::at(Point step) {
  if (!walk)
    return at(thread, step);
  Int inside = withinLimits(emitter.always(), thread, step);

  int64_t immediate = 0;
  for (int dim : {kRow, kColumn}) {
    if (std::optional<int64_t> stride = strides[dim].known())
      immediate += *stride * step[dim];
    else
      walk->address = walk->address + strides[dim] * ((step[dim] - walk->step[dim]) * elementBytes);
  }
  walk->step = step;
  return {window, (walk->address - walk->start).exactDiv(elementBytes) + immediate, inside, shift};
}

Int KernelEmitter::GlobalAddresses::withinLimits(Int inside, Position position, Point step) {
  // A gathered row's lookup has already applied its limit.
  for (int dim : {kRow, kColumn})
    if (const std::optional<Int> &limit = limits[dim]; limit && !(rows && op.getDims()[dim] == 0))
      inside = inside & (*limit - position[dim] > step[dim]);
  return inside;
}

GlobalAddress KernelEmitter::GlobalAddresses::at(Position position, Point step) {
  Int inside = emitter.always();
  int outer = rows && op.getDims()[kRow] == 0 ? kRow : kColumn;
  auto along = [&](int dim) { return position[dim].to(strides[dim].type()) * strides[dim]; };
  Int line = rows ? rows->offset(std::exchange(step[outer], 0)) : along(outer);
  if (rows) {
    inside = line >= 0;
    line = line.exactDiv(elementBytes);
  }
  inside = withinLimits(inside, position, step);

  return {window,
          along(1 - outer) + line + strides[kRow] * step[kRow] + strides[kColumn] * step[kColumn],
          inside, shift};
}
