// RUN: tile-opt %s --tile-fuse --tile-bufferize -o %t
// RUN: tile-opt %t --tile-select-schedule=target=sm_80 | FileCheck %s --check-prefixes=CHECK,SM80
// RUN: tile-opt %t --tile-select-schedule=target=sm_90a | FileCheck %s --check-prefixes=CHECK,SM90
// RUN: tile-opt %t --tile-select-schedule=target=gfx942 | FileCheck %s --check-prefixes=CHECK,CDNA3
// RUN: tile-opt %t --tile-select-schedule=target=gfx950 | FileCheck %s --check-prefixes=CHECK,CDNA4

// CHECK-LABEL: @aligned_rows_get_the_best_engine
// CHECK-SAME: tile.row_alignment = 16
// CHECK-SAME: tile.target =
// CHECK: reason = "{{.+}}", schedule = #tile.schedule<tile = [128, 128, 64], warps =
// SM80-SAME: mma = "mma_sync", k_pack = 1, lhs_copy = async, weight_copy = async, store = registers
// SM90-SAME: mma = "wgmma", k_pack = 1, lhs_copy = tensor, weight_copy = tensor, store = tensor
// CDNA3-SAME: mma = "mfma_16x16x16", k_pack = 2, lhs_copy = registers, weight_copy = registers
// CDNA4-SAME: mma = "mfma_16x16x32", k_pack = 1, lhs_copy = async, weight_copy = async
func.func @aligned_rows_get_the_best_engine(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> {
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [128, 128, 64]>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// CHECK-LABEL: @odd_rows_go_through_registers
// CHECK-SAME: tile.row_alignment = 2
// CHECK: lhs_copy = registers
func.func @odd_rows_go_through_registers(%x: tensor<?x255xf16>, %w: tensor<4x255x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> {
  %y = tile.grouped_gemm %x, %w, %ends
      : (tensor<?x255xf16>, tensor<4x255x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// CHECK-LABEL: @given_fields_are_kept
// CHECK: mma = "fma", {{.*}} stages = 2, {{.*}} band = 5, {{.*}} shuffle = ck>
func.func @given_fields_are_kept(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> {
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<mma = "fma", stages = 2, band = 5, shuffle = ck>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// CHECK-LABEL: @a_small_tensor_gets_one_small_tile
// CHECK: #tile.schedule<tile = [1, 128, 1], warps = [1, 1]
func.func @a_small_tensor_gets_one_small_tile(%x: tensor<100xf16>) -> tensor<100xf16> {
  %y = tile.silu %x : tensor<100xf16>
  return %y : tensor<100xf16>
}

// CHECK-LABEL: @a_batch_is_tuned_for_the_classes_of_its_sizes
// CHECK-DAG: arith.cmpi sge, %{{.*}}, %c17
// CHECK-DAG: arith.cmpi sle, %{{.*}}, %c24
// CHECK: tile.prefer
// CHECK-DAG: arith.cmpi sge, %{{.*}}, %c129
// CHECK-DAG: arith.cmpi sle, %{{.*}}, %c512
// CHECK: tile.prefer
func.func @a_batch_is_tuned_for_the_classes_of_its_sizes(
    %x: tensor<4x?x256xf16> {tile.typical_shape = array<i64: 4, 20, 256>},
    %w: tensor<4x256x?xf16> {tile.typical_shape = array<i64: 4, 256, 200>}) -> tensor<4x?x?xf32> {
  %y = tile.batch_gemm %x, %w : (tensor<4x?x256xf16>, tensor<4x256x?xf16>) -> tensor<4x?x?xf32>
  return %y : tensor<4x?x?xf32>
}

// CHECK-LABEL: @long_row_major_weights_get_a_short_ring
// SM90: stages = 4,
func.func @long_row_major_weights_get_a_short_ring(%x: tensor<192x8192xf16>, %w: tensor<2x8192x8192xf16>, %ends: tensor<2xi32>) -> tensor<192x8192xf32> {
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [128, 128, 64], turns = 1, blocks = 1>}
      : (tensor<192x8192xf16>, tensor<2x8192x8192xf16>, tensor<2xi32>) -> tensor<192x8192xf32>
  return %y : tensor<192x8192xf32>
}
