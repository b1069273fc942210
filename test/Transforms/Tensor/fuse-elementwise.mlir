// RUN: tile-opt %s --tile-fuse --allow-unregistered-dialect --mlir-print-local-scope | FileCheck %s --implicit-check-not=tile.elementwise --implicit-check-not=linalg.

!x = tensor<4x8xf32>
#id = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: @value_used_twice_in_one_kernel
// CHECK: tile.elementwise ins(%arg0 : tensor<4x8xf32>)
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32):
// CHECK-NEXT: %[[ZERO:.*]] = arith.constant 0.0
// CHECK-NEXT: %[[RELU:.*]] = arith.maximumf %[[X]], %[[ZERO]]
// CHECK-NEXT: arith.mulf %[[RELU]], %[[RELU]]
func.func @value_used_twice_in_one_kernel(%x: !x) -> !x {
  %zero = arith.constant dense<0.0> : !x
  %relu = arith.maximumf %x, %zero : !x
  %y = arith.mulf %relu, %relu : !x
  return %y : !x
}

// CHECK-LABEL: @generic_with_captures_and_unit_dimension
// CHECK: %[[ROW:.*]] = tensor.extract_slice %arg1[0, 0] [1, 8] [1, 1] : tensor<1x8xf32> to tensor<8xf32>
// CHECK: tile.elementwise ins(%arg2, %[[ROW]], %arg0 :
// CHECK-SAME: maps [affine_map<(d0, d1) -> ()>, affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d1, d0)>]
// CHECK: math.rsqrt
// CHECK: math.fma
func.func @generic_with_captures_and_unit_dimension(%x: !x, %b: tensor<1x8xf32>, %s: tensor<f32>) -> tensor<8x4xf32> {
  %scalar = tensor.extract %s[] : tensor<f32>
  %scale = math.rsqrt %scalar : f32
  %init = tensor.empty() : tensor<8x4xf32>
  %y = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (0, j)>, affine_map<(i, j) -> (j, i)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %b : !x, tensor<1x8xf32>) outs(%init : tensor<8x4xf32>) {
  ^bb0(%a: f32, %c: f32, %out: f32):
    %r = math.fma %a, %scale, %c : f32
    linalg.yield %r : f32
  } -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}

// CHECK-LABEL: @generic_with_two_results
// CHECK: tile.elementwise ins(%arg1 :
// CHECK: math.exp
// CHECK: tile.elementwise ins(%arg0 :
// CHECK-NOT: math.exp
func.func @generic_with_two_results(%x: !x, %z: !x) -> (!x, !x) {
  %y:2 = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]} outs(%z, %x : !x, !x) {
  ^bb0(%a: f32, %b: f32):
    %e = math.exp %a : f32
    linalg.yield %e, %b : f32, f32
  } -> (!x, !x)
  return %y#0, %y#1 : !x, !x
}

// CHECK-LABEL: @map_select_splat_and_cast
// CHECK: tile.elementwise ins(%arg0, %arg1 : tensor<?x8xf32>, tensor<4x8xi1>)
// CHECK: math.erf
// CHECK: arith.select
func.func @map_select_splat_and_cast(%x: tensor<?x8xf32>, %mask: tensor<4x8xi1>) -> !x {
  %static = tensor.cast %x : tensor<?x8xf32> to !x
  %init = tensor.empty() : !x
  %erf = linalg.map { math.erf } ins(%static : !x) outs(%init : !x)
  %one = arith.constant 1.0 : f32
  %ones = tensor.splat %one : !x
  %y = arith.select %mask, %erf, %ones : tensor<4x8xi1>, !x
  return %y : !x
}

// CHECK-LABEL: @unit_reshapes
// CHECK: %[[S:.*]] = tensor.extract_slice %arg0[0, 0] [1, 8] [1, 1] : tensor<1x8xf32> to tensor<8xf32>
// CHECK: tile.elementwise ins(%[[S]] : tensor<8xf32>) maps [affine_map<(d0) -> (d0)>]
// CHECK: tensor.expand_shape
// CHECK-NEXT: return
func.func @unit_reshapes(%x: tensor<1x8xf32>) -> tensor<8x1xf32> {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<1x8xf32> into tensor<8xf32>
  %act = tile.silu %flat : tensor<8xf32>
  %y = tensor.expand_shape %act [[0, 1]] output_shape [8, 1] : tensor<8xf32> into tensor<8x1xf32>
  return %y : tensor<8x1xf32>
}

// CHECK-LABEL: @slices_compose
// CHECK: %[[S:.*]] = tensor.extract_slice %arg0[7] [3] [6]
// CHECK: tile.elementwise ins(%[[S]] :
func.func @slices_compose(%x: tensor<32xf32>) -> tensor<3xf32> {
  %a = tensor.extract_slice %x[1] [12] [2] : tensor<32xf32> to tensor<12xf32>
  %b = tile.silu %a : tensor<12xf32>
  %y = tensor.extract_slice %b[3] [3] [3] : tensor<12xf32> to tensor<3xf32>
  return %y : tensor<3xf32>
}

// CHECK-LABEL: @each_result_has_its_own_op
// CHECK: %[[A:.*]] = tile.elementwise ins(%arg0
// CHECK: %[[B:.*]] = tile.elementwise ins(%[[A]]
// CHECK: %[[C:.*]] = tile.elementwise ins(%arg0
// CHECK: return %[[A]], %[[B]], %[[C]]
func.func @each_result_has_its_own_op(%x: !x) -> (!x, !x, !x) {
  %y = tile.silu %x : !x
  return %y, %y, %x : !x, !x, !x
}

// CHECK-LABEL: @shared_broadcast_is_not_stored
// CHECK-COUNT-2: tile.elementwise ins(%arg1, %arg0 :
func.func @shared_broadcast_is_not_stored(%x: !x, %b: tensor<8xf32>) -> (!x, !x) {
  %wide = linalg.broadcast ins(%b : tensor<8xf32>) outs(%x : !x) dimensions = [0]
  %sum = arith.addf %x, %wide : !x
  %product = arith.mulf %x, %wide : !x
  return %sum, %product : !x, !x
}

// CHECK-LABEL: @not_ours
// CHECK-NEXT: arith.constant
// CHECK-NEXT: "host.op"(%arg0, %arg1)
// CHECK-NEXT: return
func.func @not_ours(%x: !x, %s: f32) -> !x {
  %unused = arith.constant 1.0 : f32
  %y = "host.op"(%x, %s) : (!x, f32) -> !x
  return %y : !x
}
