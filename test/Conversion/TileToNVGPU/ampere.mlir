// RUN: tile-opt %s --tile-fuse --tile-bufferize --tile-select-schedule=target=sm_80 \
// RUN:   --tile-to-workgroups --tile-pad --tile-assign-layouts --tile-pad-shared --tile-pipeline-loops \
// RUN:   --tile-specialize-warps --tile-allocate-shared --convert-tile-to-nvgpu | FileCheck %s

// CHECK: gpu.module @tile_product
// CHECK: gpu.func @tile_product_k0({{.*}}) kernel
// Bad ends trap before any tile starts.
// CHECK: llvm.intr.trap
// CHECK: nvgpu.device_async_copy {{.*}} {bypassL1}
// CHECK: nvvm.cp.async.commit.group
// Of three stages, one is read, one is being refilled and one stays in flight.
// CHECK: nvvm.cp.async.wait.group 1
// CHECK-NEXT: nvvm.barrier0
// CHECK: nvgpu.ldmatrix {{.*}} transpose = false
// CHECK: nvgpu.ldmatrix {{.*}} transpose = true
// CHECK: nvgpu.mma.sync{{.*}} {mmaShape = [16, 8, 16]}
// CHECK: vector.store {{.*}} #gpu.address_space<global>>, vector<4xf32>
// CHECK: func.func @product
// CHECK: gpu.launch_func @tile_product::@tile_product_k0
func.func @product(%x: tensor<?x256xf16>, %w: tensor<4x256x64xf16>, %ends: tensor<4xi32>) -> tensor<?x64xf32> {
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [32, 64, 32], warps = [2, 2], stages = 3>}
      : (tensor<?x256xf16>, tensor<4x256x64xf16>, tensor<4xi32>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}
