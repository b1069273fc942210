// Teaches One-Shot Bufferize the fused ops.

#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Transforms/TensorPasses.h"

#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/ControlFlow/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::tile;

namespace {

template <typename FusedOp>
struct FusedOpModel : DstBufferizableOpInterfaceExternalModel<FusedOpModel<FusedOp>, FusedOp> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand, const AnalysisState &) const {
    return !cast<DestinationStyleOpInterface>(op).isDpsInit(&operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options, BufferizationState &state) const {
    SmallVector<Value> buffers;
    for (Value operand : op->getOperands()) {
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      buffers.push_back(*buffer);
    }
    auto onBuffers = FusedOp::create(rewriter, op->getLoc(), TypeRange{}, buffers, op->getAttrs());
    for (auto [from, to] : llvm::zip_equal(op->getRegions(), onBuffers->getRegions()))
      rewriter.inlineRegionBefore(from, to, to.end());
    replaceOpWithBufferizedValues(rewriter, op, onBuffers.getDpsInitsMutable().getAsOperandRange());
    return success();
  }
};

struct EqualEndsModel : BufferizableOpInterface::ExternalModel<EqualEndsModel, EqualEndsOp> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter, const BufferizationOptions &,
                          BufferizationState &) const {
    ShapedType type = cast<EqualEndsOp>(op).getType();
    replaceOpWithNewBufferizedOp<EqualEndsOp>(
        rewriter, op, MemRefType::get(type.getShape(), type.getElementType()), op->getOperands());
    return success();
  }
};

} // namespace

void tile::registerTileBufferizationModels(DialectRegistry &registry) {
  // Bufferization asks every op whose dialect has promised a model, the host's arithmetic too.
  arith::registerBufferizableOpInterfaceExternalModels(registry);
  cf::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  registry.addExtension(+[](MLIRContext *context, TileDialect *) {
    EqualEndsOp::attachInterface<EqualEndsModel>(*context);
    FusedGemmOp::attachInterface<FusedOpModel<FusedGemmOp>>(*context);
    FusedBatchGemmOp::attachInterface<FusedOpModel<FusedBatchGemmOp>>(*context);
    FusedRouteOp::attachInterface<FusedOpModel<FusedRouteOp>>(*context);
    FusedCombineOp::attachInterface<FusedOpModel<FusedCombineOp>>(*context);
    ElementwiseOp::attachInterface<FusedOpModel<ElementwiseOp>>(*context);
  });
}
