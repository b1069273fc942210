#include "GatherElementwise.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

static void applyWithSizePatterns(func::FuncOp function, RewritePatternSet patterns) {
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  // The IR is right whether or not the patterns converge.
  (void)applyPatternsGreedily(function, std::move(patterns),
                              GreedyRewriteConfig().setUseTopDownTraversal());
}

void tile_detail::resolveSizes(func::FuncOp function) {
  applyWithSizePatterns(function, RewritePatternSet(function.getContext()));
}

void tile_detail::gatherElementwiseOps(func::FuncOp function) {
  IRRewriter rewriter(function);
  for (auto op : llvm::make_early_inc_range(function.getOps<linalg::LinalgOp>())) {
    rewriter.setInsertionPoint(op);
    if (op.isAllParallelLoops() && !isa<linalg::FillOp>(op))
      (void)linalg::generalizeNamedOp(rewriter, op);
  }
  RewritePatternSet patterns(function.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  linalg::populateElementwiseOpsFusionPatterns(patterns, [](OpOperand *use) {
    auto consumer = dyn_cast<linalg::LinalgOp>(use->getOwner());
    return use->get().hasOneUse() && consumer && consumer.isAllParallelLoops();
  });
  applyWithSizePatterns(function, std::move(patterns));
}
