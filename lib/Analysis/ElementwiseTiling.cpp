#include "tile/Analysis/ElementwiseTiling.h"

#include "tile/Analysis/Facts.h"

using namespace mlir;
using namespace mlir::tile;

ElementwiseTiling::ElementwiseTiling(ElementwiseOp op) {
  auto output = cast<MemRefType>(op.getInit().getType());
  int rank = static_cast<int>(output.getRank());
  if (op.getInitScale()) {
    dims = {0, 1};
    return;
  }
  dims[kColumn] = contiguousDim(output) < 0 ? rank - 1 : contiguousDim(output);
  for (int dim = 0; dim < rank; ++dim)
    if (dim != dims[kColumn] && (dims[kRow] < 0 || output.getDimSize(dim) != 1))
      dims[kRow] = dim;

  flat = rank > 1 && !llvm::is_contained(output.getShape(), 0);
  for (auto [operand, map] : llvm::zip_equal(op->getOperands(), op.getOperandMaps())) {
    auto type = cast<MemRefType>(operand.getType());
    flat &= type.getRank() == 0 || (map.isIdentity() && type.getLayout().isIdentity());
    int contiguous = contiguousDim(type);
    if (contiguous < 0 || !map.isFunctionOfDim(dims[kColumn]))
      continue;
    if (int along = static_cast<int>(map.getDimPosition(contiguous)); along != dims[kColumn]) {
      dims[kRow] = along;
      transposes = true;
    }
  }
}
