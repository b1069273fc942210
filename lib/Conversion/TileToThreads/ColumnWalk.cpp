// Loads of one column in each iteration, such as the scales of a tile's rows.
//
// The rows of a column tend to share a bank of the cache, which then serves a warp lane by lane and
// keeps the matrix units from their operands. A vector costs no more than an element, and lasts for
// several iterations.

#include "GlobalAddresses.h"
#include "ReadAhead.h"

#include "tile/Analysis/Facts.h"

using namespace mlir;
using namespace mlir::tile;

bool KernelEmitter::walksAlongVectors(GlobalAccess op) const {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  int dim = contiguousDim(op.getMemref().getType());
  // Producers run ahead anyway, so nothing that they read can change.
  if (!kernel.isProducer(op) || !loop || dim <= 0 || op.getTileShape()[kColumn] != 1 ||
      llvm::is_contained(op.getDims(), dim) || knownVectorBytes(op.getMemref()) != kVectorBytes)
    return false;
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    return loop.isDefinedOutsideOfLoop(operand.get()) !=
           (&operand == &op.getIndices().getBase()[dim]);
  });
}

Registers KernelEmitter::loadByVectors(GlobalAccess op, const RegisterLayout &layout) {
  Type element = op.getMemref().getType().getElementType();
  int dim = contiguousDim(op.getMemref().getType()), width = kVectorBytes / bytesOf(element);
  int rows = count(layout.registers);
  // The addresses of the first column are the same in all iterations.
  Int column = scalar(op.getIndices()[dim]);
  scalars.map(op.getIndices()[dim], column.like(0));
  GlobalAddresses addresses(*this, op, layout);
  scalars.map(op.getIndices()[dim], column);
  SmallVector<GlobalAddress> places;
  for (int row = 0; row < rows; ++row)
    places.push_back(addresses.at(locate(layout.registers, row)));

  auto read = [&](Int first) {
    Registers values;
    for (GlobalAddress place : places) {
      place.offset = place.offset + first.toIndex();
      place.inside = place.inside & (first < size(op.getMemref(), dim).toI32());
      values.append(unpack(loadGlobal(place, VectorType::get(width, element))));
    }
    return values;
  };
  auto loop = cast<scf::ForOp>(builder.getBlock()->getParentOp());
  ReadAhead vectors(*this, loop, element, places.size() * width, read);
  Int first = column.toI32() / width * width;
  Registers held = vectors.take(first, first + width, builder.saveInsertionPoint()), picked;
  for (ArrayRef<Value> rest = held; !rest.empty(); rest = rest.drop_front(width)) {
    Value value = rest.front();
    for (int i = 1; i < width; ++i)
      value = arith::SelectOp::create(builder, (column.toI32() % width).equals(i), rest[i], value);
    picked.push_back(value);
  }
  return picked;
}
