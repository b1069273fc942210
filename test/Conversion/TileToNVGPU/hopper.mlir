// RUN: tile-opt %s --tile-fuse --tile-bufferize --tile-select-schedule=target=sm_90a \
// RUN:   --tile-to-workgroups --tile-pad --tile-assign-layouts --tile-pad-shared --tile-pipeline-loops \
// RUN:   --tile-specialize-warps --tile-trim-rows --tile-allocate-shared --convert-tile-to-nvgpu \
// RUN:   | FileCheck %s

// CHECK: gpu.func {{.*}} nvvm.cluster_dim = array<i32: 2, 1, 1>
// CHECK: nvvm.mbarrier.init
// The consumers. The weights are the first operand, so n follows the tile's height.
// CHECK: nvvm.setmaxregister increase
// CHECK: nvvm.mbarrier.try_wait
// CHECK: "wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16
// CHECK: "wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16
// CHECK: nvvm.stmatrix
// CHECK: nvvm.fence.proxy
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// The producers.
// CHECK: nvvm.setmaxregister decrease
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}} multicast_mask
// CHECK: nvvm.mbarrier.arrive.expect_tx
// CHECK: func.func @product
// CHECK-COUNT-3: tile.tensor_map
// CHECK: gpu.launch_func {{.*}} clusters
func.func @product(%x: tensor<?x256xbf16>, %w: tensor<4x256x256xbf16>, %ends: tensor<4xi32>) -> tensor<?x256xbf16> {
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [32, 128, 64], warps = [1, 8], producers = 4, cluster = 2, blocks = 1, row_step = 16>}
      : (tensor<?x256xbf16>, tensor<4x256x256xbf16>, tensor<4xi32>) -> tensor<?x256xf32>
  %z = tile.epilogue_shuffle %y : tensor<?x256xf32> to tensor<?x256xbf16>
  return %z : tensor<?x256xbf16>
}
