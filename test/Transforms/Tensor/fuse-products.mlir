// RUN: tile-opt %s --tile-fuse --mlir-print-local-scope | FileCheck %s --implicit-check-not=tile.fused_gemm --implicit-check-not=tile.elementwise --implicit-check-not=tile.grouped_gemm

!x = tensor<4x8xf32>
!w = tensor<2x8x8xf32>
!e = tensor<2xi32>
!half = tensor<4x4xf32>

// CHECK-LABEL: @bias_scales_and_residual
// CHECK: tile.fused_gemm {{.*}} ins(%arg3, %arg4, %arg5, %arg0 :
// CHECK-SAME: maps [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1)>, affine_map<(d0, d1, d2) -> (d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>]
// CHECK: arith.extf {{.*}} : f16 to f32
func.func @bias_scales_and_residual(%x: !x, %w: !w, %e: !e, %bias: tensor<2x8xf16>, %r: tensor<4xf32>, %c: tensor<8xf32>) -> !x {
  %wide = arith.extf %bias : tensor<2x8xf16> to tensor<2x8xf32>
  %b = tile.expand_groups %wide, %e : tensor<2x8xf32>, !e -> !x
  %p = tile.grouped_gemm %x, %w, %e : (!x, !w, !e) -> !x
  %biased = arith.addf %p, %b : !x
  %init = tensor.empty() : !x
  %rows = linalg.broadcast ins(%r : tensor<4xf32>) outs(%init : !x) dimensions = [1]
  %columns = linalg.broadcast ins(%c : tensor<8xf32>) outs(%init : !x) dimensions = [0]
  %scaled = linalg.mul ins(%biased, %rows : !x, !x) outs(%init : !x) -> !x
  %y = math.fma %scaled, %columns, %x : !x
  return %y : !x
}

// CHECK-LABEL: @interleaved_gate_with_bias
// CHECK-DAG: %[[B0:.*]] = tensor.extract_slice %arg3[0, 0] [2, 4] [1, 2]
// CHECK-DAG: %[[B1:.*]] = tensor.extract_slice %arg3[0, 1] [2, 4] [1, 2]
// CHECK-DAG: %[[W0:.*]] = tensor.extract_slice %arg1[0, 0, 0] [2, 8, 4] [1, 1, 2]
// CHECK-DAG: %[[W1:.*]] = tensor.extract_slice %arg1[0, 0, 1] [2, 8, 4] [1, 1, 2]
// CHECK: tile.fused_gemm {{.*}} weights(%[[W0]], %[[W1]] : {{.*}} ins(%[[B0]], %[[B1]] :
func.func @interleaved_gate_with_bias(%x: !x, %w: !w, %e: !e, %bias: tensor<2x8xf32>) -> !half {
  %p = tile.grouped_gemm %x, %w, %e : (!x, !w, !e) -> !x
  %b = tile.expand_groups %bias, %e : tensor<2x8xf32>, !e -> !x
  %s = arith.addf %p, %b : !x
  %gate = tensor.extract_slice %s[0, 0] [4, 4] [1, 2] : !x to !half
  %up = tensor.extract_slice %s[0, 1] [4, 4] [1, 2] : !x to !half
  %y = arith.mulf %gate, %up : !half
  return %y : !half
}

// CHECK-LABEL: @two_products_of_one_input
// CHECK: tile.fused_gemm {{.*}} weights(%arg1, %arg2 : {{.*}} {schedule = "mine"}
func.func @two_products_of_one_input(%x: !x, %w: !w, %v: !w, %e: !e) -> !x {
  %a = tile.grouped_gemm %x, %w, %e {schedule = "mine"} : (!x, !w, !e) -> !x
  %b = tile.grouped_gemm %x, %v, %e : (!x, !w, !e) -> !x
  %y = arith.mulf %a, %b : !x
  return %y : !x
}

// CHECK-LABEL: @products_of_two_inputs
// CHECK: %[[A:.*]] = tile.fused_gemm lhs(%arg0
// CHECK: tile.fused_gemm lhs(%arg1 {{.*}} ins(%[[A]] :
func.func @products_of_two_inputs(%x: !x, %z: !x, %w: !w, %e: !e) -> !x {
  %a = tile.grouped_gemm %x, %w, %e : (!x, !w, !e) -> !x
  %b = tile.grouped_gemm %z, %w, %e : (!x, !w, !e) -> !x
  %y = arith.addf %a, %b : !x
  return %y : !x
}

// CHECK-LABEL: @two_layers
// CHECK: %[[H:.*]] = tile.fused_gemm lhs(%arg0
// CHECK: tile.silu
// CHECK: tile.fused_gemm lhs(%[[H]]
func.func @two_layers(%x: !x, %w: !w, %e: !e) -> !x {
  %a = tile.grouped_gemm %x, %w, %e : (!x, !w, !e) -> !x
  %h = tile.silu %a : !x
  %y = tile.grouped_gemm %h, %w, %e : (!x, !w, !e) -> !x
  return %y : !x
}

// CHECK-LABEL: @product_with_two_outputs
// CHECK: %[[P:.*]]:2 = tile.fused_gemm
// CHECK: return %[[P]]#0, %[[P]]#1
func.func @product_with_two_outputs(%x: !x, %w: !w, %e: !e) -> (!x, !x) {
  %p = tile.grouped_gemm %x, %w, %e : (!x, !w, !e) -> !x
  %a = tile.silu %p : !x
  %b = math.tanh %p : !x
  return %a, %b : !x, !x
}

// The ends count every row, so a slice of rows cannot move to the input.
// CHECK-LABEL: @sliced_rows
// CHECK: %[[P:.*]] = tile.fused_gemm lhs(%arg0
// CHECK: %[[S:.*]] = tensor.extract_slice %[[P]][0, 0] [2, 8]
// CHECK: tile.elementwise ins(%[[S]] :
func.func @sliced_rows(%x: !x, %w: !w, %e: !e) -> tensor<2x8xf32> {
  %p = tile.grouped_gemm %x, %w, %e : (!x, !w, !e) -> !x
  %y = tensor.extract_slice %p[0, 0] [2, 8] [1, 1] : !x to tensor<2x8xf32>
  return %y : tensor<2x8xf32>
}

// CHECK-LABEL: @rows_named_by_another_operand
// CHECK: tile.fused_gemm
func.func @rows_named_by_another_operand(%x: tensor<?x8xf32>, %w: !w, %e: !e, %r: tensor<?x8xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %r, %c0 : tensor<?x8xf32>
  %p = tile.grouped_gemm %x, %w, %e : (tensor<?x8xf32>, !w, !e) -> tensor<?x8xf32>
  %s = arith.addf %r, %p : tensor<?x8xf32>
  %y = tensor.extract_slice %s[0, 4] [%rows, 4] [1, 1] : tensor<?x8xf32> to tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: @transposed_weights
// CHECK: tile.fused_gemm {{.*}} weights(%arg1 {{.*}} {transpose_b}
func.func @transposed_weights(%x: !x, %w: !w, %e: !e) -> !x {
  %init = tensor.empty() : !w
  %t = linalg.transpose ins(%w : !w) outs(%init : !w) permutation = [0, 2, 1]
  %y = tile.grouped_gemm %x, %t, %e : (!x, !w, !e) -> !x
  return %y : !x
}

// CHECK-LABEL: @groups_without_a_product
// CHECK: tile.fused_gemm lhs(%{{.*}} : tensor<4x0xf32>) weights(%{{.*}} : tensor<2x0x8xf32>) ends(%arg1
// CHECK: arith.addf
func.func @groups_without_a_product(%x: !x, %e: !e, %bias: tensor<2x8xf32>) -> !x {
  %b = tile.expand_groups %bias, %e : tensor<2x8xf32>, !e -> !x
  %y = arith.addf %x, %b : !x
  return %y : !x
}

// CHECK-LABEL: @groups_with_other_ends
// CHECK: %[[B:.*]] = tile.fused_gemm {{.*}} ends(%arg3
// CHECK: tile.fused_gemm {{.*}} ends(%arg2 : tensor<2xi32>) ins(%[[B]] :
func.func @groups_with_other_ends(%x: !x, %w: !w, %e: !e, %f: !e, %bias: tensor<2x8xf32>) -> !x {
  %b = tile.expand_groups %bias, %f : tensor<2x8xf32>, !e -> !x
  %p = tile.grouped_gemm %x, %w, %e : (!x, !w, !e) -> !x
  %y = arith.addf %p, %b : !x
  return %y : !x
}

// CHECK-LABEL: @vector_by_group
// CHECK: %[[COLUMN:.*]] = tile.fused_gemm {{.*}} : tensor<4x1xi32>)
// CHECK: tensor.extract_slice %[[COLUMN]]
// CHECK: tile.elementwise
func.func @vector_by_group(%e: !e) -> tensor<4xi32> {
  %y = tile.expand_groups %e, %e : !e, !e -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// CHECK-LABEL: @a_value_joins_the_epilogue_that_loads_its_input
// CHECK: %[[BOTH:.*]]:2 = tile.fused_gemm
// CHECK-NOT: tile.elementwise
// CHECK: return %[[BOTH]]#0, %[[BOTH]]#1
func.func @a_value_joins_the_epilogue_that_loads_its_input(%x: tensor<8x16xf16>, %w: tensor<1x16x32xf16>, %ends: tensor<1xi32>,
    %saved: tensor<8x32xf32>) -> (tensor<8x32xf32>, tensor<8x32xf32>) {
  %acc = tile.grouped_gemm %x, %w, %ends : (tensor<8x16xf16>, tensor<1x16x32xf16>, tensor<1xi32>) -> tensor<8x32xf32>
  %scaled = arith.mulf %acc, %saved : tensor<8x32xf32>
  %active = tile.silu %saved : tensor<8x32xf32>
  return %scaled, %active : tensor<8x32xf32>, tensor<8x32xf32>
}

// The second half starts inside a block of scales, so the product is stored: once it is rounded.
// CHECK-LABEL: @stored_after_rounding
// CHECK: tile.fused_gemm {{.*}} outs(%{{.*}} : tensor<4x128xbf16>)
// CHECK: tile.elementwise
func.func @stored_after_rounding(%x: tensor<4x128xf8E4M3FN>, %w: tensor<2x128x128xf8E4M3FN>, %e: !e, %xs: tensor<4x1xf32>, %ws: tensor<2x1x1xf32>) -> tensor<4x64xbf16> {
  %acc = tile.grouped_gemm %x, %w, %e, %xs, %ws : (tensor<4x128xf8E4M3FN>, tensor<2x128x128xf8E4M3FN>, !e, tensor<4x1xf32>, tensor<2x1x1xf32>) -> tensor<4x128xf32>
  %rounded = arith.truncf %acc : tensor<4x128xf32> to tensor<4x128xbf16>
  %gate = tensor.extract_slice %rounded[0, 0] [4, 64] [1, 1] : tensor<4x128xbf16> to tensor<4x64xbf16>
  %up = tensor.extract_slice %rounded[0, 64] [4, 64] [1, 1] : tensor<4x128xbf16> to tensor<4x64xbf16>
  %y = arith.mulf %gate, %up : tensor<4x64xbf16>
  return %y : tensor<4x64xbf16>
}
