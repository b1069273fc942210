// The passes that take workgroup programs to the code of one thread.

#ifndef TILE_CONVERSION_KERNELPASSES_TD
#define TILE_CONVERSION_KERNELPASSES_TD

include "mlir/Pass/PassBase.td"

class Tile_VendorPass<string name, list<string> vendorDialects> : Pass<name, "::mlir::ModuleOp"> {
  let description = [{
    Each `tile.launch` becomes a `gpu.launch_func` of a `gpu.func` that one thread runs, in
    `vector`, `arith` and `scf` with the vendor's ops. A function's kernels share a `gpu.module`.
  }];
  let dependentDialects = vendorDialects # [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect", "::mlir::vector::VectorDialect"];
}

def ConvertTileToNVGPU : Tile_VendorPass<"convert-tile-to-nvgpu",
    ["::mlir::nvgpu::NVGPUDialect", "::mlir::NVVM::NVVMDialect"]> {
  let summary = "Lower workgroup programs to the threads of an NVIDIA GPU";
}

def ConvertTileToAMDGPU : Tile_VendorPass<"convert-tile-to-amdgpu",
    ["::mlir::amdgpu::AMDGPUDialect", "::mlir::ROCDL::ROCDLDialect"]> {
  let summary = "Lower workgroup programs to the threads of an AMD GPU";
}

def TileKernelsToLLVM : Pass<"tile-kernels-to-llvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower the kernels of a gpu.module to the LLVM dialect";
  let description = [{
    Applies upstream's patterns, without those that call a vendor's device library. Modules that no
    tile pass made are left alone.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect", "::mlir::func::FuncDialect",
                           "::mlir::LLVM::LLVMDialect"];
}

#endif // TILE_CONVERSION_KERNELPASSES_TD
