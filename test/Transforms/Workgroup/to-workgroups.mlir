// RUN: tile-opt %s --tile-fuse --tile-bufferize --tile-select-schedule=target=sm_80 \
// RUN:   --tile-to-workgroups | FileCheck %s

// CHECK-LABEL: @a_product_is_a_synchronous_loop_nest
// CHECK: tile.launch
// CHECK:   tile.for_tiles %arg2, {{.*}} tile [64, 128]
// CHECK:   ^bb0(%[[GROUP:.*]]: index, %[[ROW:.*]]: index, %[[END:.*]]: index, %[[COLUMN:.*]]: index):
// CHECK:     %[[SUMS:.*]] = scf.for
// CHECK:       tile.copy %arg1[%[[GROUP]], %[[COLUMN]], %[[K:.*]]] to %[[B:[0-9]+]] by async {dims = array<i32: 2, 1>}
// CHECK:       tile.copy %arg0[%[[ROW]], %[[K]]] row_end %[[END]] to %[[A:[0-9]+]] by async {loose_rows}
// CHECK:       tile.mma %[[A]], %[[B]], {{.*}} : !tile.shared<64x32xf16>, !tile.shared<32x128xf16>
// The epilogue goes a piece at a time, and skips the pieces past the end of the group.
// CHECK:     tile.slice %[[SUMS]] from 0 : {{.*}} to !tile.fragment<32x128xf32>
// CHECK:       tile.silu
// CHECK:     tile.store {{.*}} to %arg3[%[[ROW]], %[[COLUMN]]] row_end %[[END]]
// CHECK:     scf.if
// CHECK:       tile.slice %[[SUMS]] from 32
func.func @a_product_is_a_synchronous_loop_nest(%x: tensor<?x256xf16>, %w: tensor<4x128x256xf16>, %ends: tensor<4xi32>) -> tensor<?x128xf32> {
  %y = tile.grouped_gemm %x, %w, %ends {transpose_b, schedule = #tile.schedule<tile = [64, 128, 32], warps = [2, 2], piece = 32>}
      : (tensor<?x256xf16>, tensor<4x128x256xf16>, tensor<4xi32>) -> tensor<?x128xf32>
  %z = tile.silu %y : tensor<?x128xf32>
  return %z : tensor<?x128xf32>
}

// CHECK-LABEL: @dense_elementwise_operands_become_flat
// CHECK: %[[X:.*]] = memref.collapse_shape %arg0 {{.*}} into memref<65536xf16>
// CHECK: tile.launch
// CHECK-NOT: scf.for
// CHECK: tile.load %[[X]]
// CHECK-NEXT: tile.map
// CHECK: tile.store
func.func @dense_elementwise_operands_become_flat(%x: tensor<16x64x64xf16>) -> tensor<16x64x64xf16> {
  %y = tile.silu %x : tensor<16x64x64xf16>
  return %y : tensor<16x64x64xf16>
}
