// RUN: tile-opt %s --tile-pipeline="target=sm_90a host=false" --mlir-print-ir-after=convert-tile-to-nvgpu \
// RUN:   -o /dev/null 2>&1 | FileCheck %s

// The consumers take turns, and only receive their tiles.
// CHECK: nvvm.setmaxregister increase
// CHECK-NOT: nvvm.vote
// CHECK: nvvm.barrier.arrive
// CHECK: nvvm.wgmma.wait.group.sync.aligned 1
// CHECK-NOT: nvvm.vote
// The warp that copies asks for the next tile after a step's copies.
// CHECK: nvvm.setmaxregister decrease
// CHECK-NOT: nvvm.vote
// CHECK: nvvm.mbarrier.arrive.expect_tx
// CHECK: nvvm.barrier.arrive
// Another finds each tile's group, posts it to both blocks, and sleeps until the next draw.
// CHECK: nvvm.vote
// CHECK: st.async.shared::cluster
// CHECK: nvvm.barrier id
// CHECK: llvm.atomicrmw uinc_wrap
// No block may leave while a signal of its own is on its way to the other.
// CHECK: nvvm.cluster.arrive{{$}}
// CHECK-NEXT: nvvm.cluster.wait
// CHECK: func.func @product
// CHECK: tile.tile_counter
func.func @product(%x: tensor<?x256xbf16>, %w: tensor<4x256x256xbf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> {
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [32, 64, 64], turns = 2, cluster = 2, deal = queue>}
      : (tensor<?x256xbf16>, tensor<4x256x256xbf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}
