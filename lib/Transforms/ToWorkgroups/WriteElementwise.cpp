// One tile for each block: load, compute, store.

#include "KernelWriter.h"

#include "tile/Analysis/ElementwiseTiling.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

struct ElementwiseWriter : KernelWriter {
  using KernelWriter::KernelWriter;

  void flatten(MappedOperand &operand) {
    if (operand.map.getNumResults() == 0) {
      operand.map = AffineMap::get(1, 0, op->getContext());
      return;
    }
    SmallVector<ReassociationIndices> all{
        llvm::to_vector<2>(llvm::seq<int64_t>(operand.type().getRank()))};
    operand = {memref::CollapseShapeOp::create(builder, operand.memref, all),
               builder.getDimIdentityMap()};
  }

  void write() {
    auto elementwise = cast<ElementwiseOp>(op);
    ElementwiseTiling tiling(elementwise);
    SmallVector<MappedOperand> inputs;
    for (auto [operand, map] : llvm::zip_equal(op->getOperands(), elementwise.getOperandMaps()))
      inputs.push_back({operand, map});
    if (tiling.flat)
      for (MappedOperand &operand : inputs)
        flatten(operand);
    MappedOperand scale = elementwise.getInitScale() ? inputs.pop_back_val() : MappedOperand();
    MappedOperand output = inputs.pop_back_val();

    if (std::optional<Window> window =
            enterTilesOf(output.memref, tiling.flat ? Point{-1, 0} : tiling.dims))
      finish(llvm::map_to_vector(inputs,
                                 [&](const MappedOperand &input) { return load(input, *window); }),
             output, scale, *window);
  }
};

} // namespace

void mlir::tile::writeElementwise(ElementwiseOp op) { ElementwiseWriter(op).write(); }
