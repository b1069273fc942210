#ifndef TILE_TRANSFORMS_TENSORPASSES_TD
#define TILE_TRANSFORMS_TENSORPASSES_TD

include "mlir/Pass/PassBase.td"

def TileFuse : Pass<"tile-fuse", "::mlir::ModuleOp"> {
  let summary = "Turns each chain of tensor ops into one op, which becomes one kernel";
  let description = [{
    A product or a combine, and the elementwise ops that follow it, become a `tile.fused_gemm`, a
    `tile.fused_batch_gemm` or a `tile.fused_combine`. Any other chain becomes a `tile.elementwise`.
    Broadcasts and transposes turn into indexing maps, and slices move to the chain's operands. So
    a product that is read through two column slices, as in SwiGLU, becomes one op with two slices
    of the weights. A product takes over the gathers of its operands.

    A value reaches memory only if it is returned, multiplied, or needed by two kernels. Every
    result of a function and every part of a `tensor.concat` is written by a fused op. A
    `linalg.transpose` that remains is a view.

    A function with no tile op and no elementwise op on tensors is left alone. In any other, an op
    that cannot be fused is an error.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect", "::mlir::tile::TileDialect"];
  let options = [Option<"onlyTileFunctions", "only-tile-functions", "bool", "false",
                        "Leave alone every function that has no tile op">];
}

def TileBufferize : Pass<"tile-bufferize", "::mlir::ModuleOp"> {
  let summary = "Moves fused functions from tensors to memrefs";
  let description = [{
    Runs One-Shot Bufferize on each function that holds fused ops. Nothing is copied, and no
    argument is written.

    - Arguments get the identity layout, or the one in their `bufferization.buffer_layout`.
    - Results become trailing arguments marked `bufferize.result`, each with a `tile.result_shape`.
    - Temporaries become views of one `memref.alloc`, at multiples of 256 bytes. Those that are
      never live together share space.
    - Dynamic sizes that must agree, and slices that must stay in bounds, get a `cf.assert` whose
      message names the arguments, counted from 0.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::bufferization::BufferizationDialect",
                           "::mlir::cf::ControlFlowDialect", "::mlir::memref::MemRefDialect"];
}

def ConvertTileToLinalg : Pass<"convert-tile-to-linalg"> {
  let summary = "Rewrites tensor-level tile ops as upstream ops";
  let description = [{
    This is the executable meaning of the ops, and what `tile-run --check` compares kernels with.
    It shares no code with fusion or with the GPU lowering. A product becomes a loop over groups
    around a `linalg.matmul` in f32. Bad group ends fail a `cf.assert`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"];
}

#endif // TILE_TRANSFORMS_TENSORPASSES_TD
