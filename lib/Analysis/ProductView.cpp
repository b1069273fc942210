#include "tile/Analysis/ProductView.h"

#include "tile/Analysis/Facts.h"
#include "tile/Dialect/TileAttrs.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tile;

int MappedOperand::find(unsigned dim) const {
  std::optional<unsigned> position = map.getResultPosition(getAffineDimExpr(dim, map.getContext()));
  return position ? static_cast<int>(*position) : -1;
}

bool MappedOperand::runsAlong(unsigned dim) const {
  return find(dim) >= 0 && find(dim) == contiguousDim(type()) && !(gather && dim == gatheredDim);
}

static bool keepsWhole(memref::SubViewOp view, int dim) {
  if (!view.isDynamicSize(dim))
    return view.getStaticSize(dim) == view.getSourceType().getDimSize(dim);
  auto size = view.getDynamicSize(dim).getDefiningOp<memref::DimOp>();
  return size && size.getSource() == view.getSource() && size.getConstantIndex() == dim;
}

/// The memref of which `weights` are every second column from `first` on, or null.
static Value findZipped(const MappedOperand &weights, int first) {
  auto view = weights.memref.getDefiningOp<memref::SubViewOp>();
  if (!view || view.getDroppedDims().any())
    return {};
  int columns = weights.find(FusedGemmOp::kColumn);
  for (int dim = 0; dim < view.getType().getRank(); ++dim)
    if (view.getStaticOffsets()[dim] != (dim == columns ? first : 0) ||
        view.getStaticStrides()[dim] != (dim == columns ? 2 : 1) ||
        (dim != columns && !keepsWhole(view, dim)))
      return {};
  return contiguousDim(view.getSourceType()) == columns ? view.getSource() : Value();
}

ProductView::ProductView(Operation *op) : op(op) {
  auto batch = dyn_cast<FusedBatchGemmOp>(op);
  auto grouped = dyn_cast<FusedGemmOp>(op);
  SmallVector<AffineMap> maps = batch ? batch.getOperandMaps() : grouped.getOperandMaps();
  auto one = [&](OpOperand &operand, Value gather = nullptr) {
    return MappedOperand{operand.get(), maps[operand.getOperandNumber()], gather,
                         batch ? FusedGemmOp::kDepth : FusedGemmOp::kRow};
  };
  auto all = [&](MutableOperandRange operands) {
    return llvm::map_to_vector<2>(operands, [&](OpOperand &operand) { return one(operand); });
  };
  if (batch) {
    ends = batch.getEnds();
    ragged = ends ? Ragged::Depth : Ragged::Nothing;
    lhs = one(batch.getLhsMutable(), batch.getLhsRows());
    weights = {one(batch.getRhsMutable(), batch.getRhsRows())};
    inputs = all(batch.getInputsMutable());
    outputs = {one(batch.getInitMutable())};
    return;
  }
  ends = grouped.getEnds();
  lhs = one(grouped.getLhsMutable(), grouped.getLhsRows());
  if (grouped.getLhsScale())
    lhsScale = one(grouped.getLhsScaleMutable()[0], lhs.gather);
  if (grouped.getInitScale())
    outputScale = one(grouped.getInitScaleMutable()[0]);
  weights = all(grouped.getWeightsMutable());
  weightScales = all(grouped.getWeightScalesMutable());
  inputs = all(grouped.getInputsMutable());
  outputs = all(grouped.getInitsMutable());
  // Blocks of scales are as wide as a sum.
  if (weights.size() != 2 || lhsScale.memref || outputScale.memref)
    return;
  for (int even : {0, 1})
    if (Value whole = findZipped(weights[even], 0);
        whole && whole == findZipped(weights[1 - even], 1)) {
      zipped = {whole, weights.front().map};
      evenWeights = even;
    }
}

std::pair<Value, int> ProductView::extent(unsigned dim) const {
  std::pair<Value, int> found;
  for (const MappedOperand *operand : {&lhs, &weights.front(), &outputs.front()}) {
    if (operand->find(dim) < 0)
      continue;
    std::pair<Value, int> own{operand->memref, operand->find(dim)};
    if (operand->gather && operand->gatheredDim == dim)
      own = {operand->gather, 0};
    if (!cast<MemRefType>(own.first.getType()).isDynamicDim(own.second))
      return own;
    if (!found.first)
      found = own;
  }
  return found;
}

int ProductView::wholeTileInputBytes() const {
  int bytes = 0;
  for (const MappedOperand &input : inputs)
    if (input.find(FusedGemmOp::kRow) >= 0 && input.find(FusedGemmOp::kColumn) >= 0)
      bytes += bytesOf(input.type().getElementType());
  return bytes;
}
