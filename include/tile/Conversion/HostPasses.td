// The passes between a host compiler's IR and the tile dialect, on the way in and on the way out.

#ifndef TILE_CONVERSION_HOSTPASSES_TD
#define TILE_CONVERSION_HOSTPASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertLinalgToTile : Pass<"convert-linalg-to-tile", "::mlir::ModuleOp"> {
  let summary = "Raise linalg products, their elementwise consumers and SiLU to tile ops";
  let description = [{
    A `linalg.matmul`, `batch_matmul`, `contract` or `generic` that sums products of f16, bf16 or
    f32 over one loop becomes a grouped product with `tile.equal_ends`. Sums are kept in f32 and
    rounded once. `x * (1 / (1 + exp(-x)))` and `x / (1 + exp(-x))` become `tile.silu`.

    On tensors, a function is raised whole or not at all: `tile-fuse` must be able to take every op,
    and nothing in the module may refer to the function. On memrefs, ops are replaced where they
    stand, and everything around them stays.
  }];
  let dependentDialects = ["::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect", "::mlir::memref::MemRefDialect",
                           "::mlir::tensor::TensorDialect", "::mlir::tile::TileDialect"];
}

def TileSerializeKernels : Pass<"tile-serialize-kernels", "::mlir::ModuleOp"> {
  let summary = "Compile each gpu.module of tile kernels to a gpu.binary";
  let description = [{
    The binary holds PTX or a cubin for NVIDIA, and an HSACO for AMD. Modules that no tile pass made
    are left alone.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::NVVM::NVVMDialect",
                           "::mlir::ROCDL::ROCDLDialect"];
  let options = [Option<"cubin", "cubin", "bool", "false",
                        "Assemble PTX with the CUDA Toolkit's ptxas">];
}

def TileLowerHost : Pass<"tile-lower-host", "::mlir::ModuleOp"> {
  let summary = "Rewrite what surrounds the launches as upstream ops and runtime calls";
  let description = [{
    No tile op remains. Tensor maps and the multiprocessor count come from the functions of
    `tile-c/HostCalls.h`, the workspace from `gpu.alloc`, and an `scf.if` skips empty grids. What
    the kernels assume of alignment and of result sizes becomes a `cf.assert`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"];
}

#endif // TILE_CONVERSION_HOSTPASSES_TD
