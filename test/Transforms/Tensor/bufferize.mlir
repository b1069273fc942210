// RUN: tile-opt %s --tile-fuse --tile-bufferize | FileCheck %s --implicit-check-not=memref.copy --implicit-check-not=memref.alloc --implicit-check-not=dealloc --implicit-check-not=bufferization.
// RUN: tile-opt %{examples}/swiglu.mlir --tile-fuse --tile-bufferize | FileCheck %s --check-prefix=GATE --implicit-check-not=memref.copy --implicit-check-not=memref.alloc

// GATE: %[[GATE:.*]] = memref.subview %arg1[0, 0, 0]
// GATE: %[[UP:.*]] = memref.subview %arg1[0, 768, 0]
// GATE: tile.fused_gemm {{.*}} weights(%[[GATE]], %[[UP]] :

!x = tensor<5x5xf32>
!w = tensor<2x5x5xf32>
!e = tensor<2xi32>

// CHECK-LABEL: @signature
// CHECK-SAME: (%arg0: memref<?x8xf32, strided<[?, 1]>> {tile.note}, %arg1: memref<?x8xf32> {bufferize.result}, %arg2: memref<?x8xf32> {bufferize.result}) attributes {tile.note}
// CHECK: %[[ROWS:.*]] = memref.dim %arg0
// CHECK: tile.result_shape %arg1[%[[ROWS]]]
// CHECK: tile.result_shape %arg2[%[[ROWS]]]
// CHECK: tile.elementwise ins(%arg0 {{.*}} outs(%arg2
// CHECK: tile.elementwise ins(%arg2 {{.*}} outs(%arg1
// CHECK: return{{$}}
func.func @signature(%x: tensor<?x8xf32> {bufferization.buffer_layout = strided<[?, 1]>, tile.note})
    -> (tensor<?x8xf32>, tensor<?x8xf32>) attributes {tile.note} {
  %a = tile.silu %x : tensor<?x8xf32>
  %b = tile.silu %a : tensor<?x8xf32>
  return %b, %a : tensor<?x8xf32>, tensor<?x8xf32>
}

// CHECK-LABEL: @argument_as_destination
// CHECK: tile.elementwise maps [] outs(%arg1
func.func @argument_as_destination(%x: !x) -> !x {
  %one = arith.constant 1.0 : f32
  %y = linalg.fill ins(%one : f32) outs(%x : !x) -> !x
  return %y : !x
}

// Three temporaries of 100 bytes, of which the third takes the place of the first.
// CHECK-LABEL: @workspace
// CHECK: %[[ALL:.*]] = memref.alloc(%c356) {alignment = 256 : i64} : memref<?xi8>
// CHECK: memref.view %[[ALL]][%c0][]
// CHECK: memref.view %[[ALL]][%c256][]
// CHECK: memref.view %[[ALL]][%c0][]
// CHECK-NOT: memref.view
func.func @workspace(%x: !x, %w: !w, %e: !e) -> !x {
  %a = tile.grouped_gemm %x, %w, %e : (!x, !w, !e) -> !x
  %b = tile.grouped_gemm %a, %w, %e : (!x, !w, !e) -> !x
  %c = tile.grouped_gemm %b, %w, %e : (!x, !w, !e) -> !x
  %d = tile.grouped_gemm %c, %w, %e : (!x, !w, !e) -> !x
  return %d : !x
}

// CHECK-LABEL: @slice_keeps_its_source_alive
// CHECK: memref.alloc(%c612)
func.func @slice_keeps_its_source_alive(%x: !x, %w: !w, %e: !e) -> !x {
  %a = tile.grouped_gemm %x, %w, %e : (!x, !w, !e) -> !x
  %row = tensor.extract_slice %a[1, 0] [1, 5] [1, 1] : !x to tensor<5xf32>
  %b = tile.grouped_gemm %a, %w, %e : (!x, !w, !e) -> !x
  %c = tile.grouped_gemm %b, %w, %e : (!x, !w, !e) -> !x
  %d = tile.grouped_gemm %c, %w, %e : (!x, !w, !e) -> !x
  %bias = linalg.broadcast ins(%row : tensor<5xf32>) outs(%x : !x) dimensions = [0]
  %y = arith.addf %d, %bias : !x
  return %y : !x
}

// CHECK-LABEL: @dynamic_workspace
// CHECK: %[[ROWS:.*]] = memref.dim %arg0
// CHECK: %[[ALL:.*]] = memref.alloc(%{{[0-9]+}})
// CHECK: memref.view %[[ALL]][%c0][%[[ROWS]]] : memref<?xi8> to memref<?x5xf32>
func.func @dynamic_workspace(%x: tensor<?x5xf32>, %w: !w, %e: !e) -> tensor<?x5xf32> {
  %a = tile.silu %x : tensor<?x5xf32>
  %y = tile.grouped_gemm %a, %w, %e : (tensor<?x5xf32>, !w, !e) -> tensor<?x5xf32>
  return %y : tensor<?x5xf32>
}

// CHECK-LABEL: @sizes_that_must_agree
// CHECK-DAG: cf.assert {{.*}} "expected dimension 0 of argument 2 to equal dimension 0 of argument 1"
// CHECK-DAG: cf.assert {{.*}} "expected dimension 0 of argument 1 to be at most 65536"
// CHECK-DAG: cf.assert {{.*}} "expected dimension 0 of argument 3 to equal dimension 0 of argument 0"
// CHECK-DAG: cf.assert {{.*}} "expected dimension 0 of argument 0 to be at most 2147483647"
// CHECK-DAG: cf.assert {{.*}} "expected dimension 1 of argument 0 to equal dimension 1 of argument 1 (8)"
func.func @sizes_that_must_agree(%x: tensor<?x?xf32>, %w: tensor<?x8x5xf32>, %e: tensor<?xi32>, %r: tensor<?x5xf32>) -> tensor<?x5xf32> {
  %p = tile.grouped_gemm %x, %w, %e : (tensor<?x?xf32>, tensor<?x8x5xf32>, tensor<?xi32>) -> tensor<?x5xf32>
  %y = arith.addf %p, %r : tensor<?x5xf32>
  return %y : tensor<?x5xf32>
}

// CHECK-LABEL: @slice_in_bounds
// CHECK: %[[SIZE:.*]] = memref.dim %arg0
// CHECK: %[[FITS:.*]] = arith.cmpi sge, %[[SIZE]], %c9
// CHECK: cf.assert %[[FITS]], "expected a slice to stay within dimension 0 of argument 0"
func.func @slice_in_bounds(%x: tensor<?xf32>) -> tensor<4xf32> {
  %part = tensor.extract_slice %x[2] [4] [2] : tensor<?xf32> to tensor<4xf32>
  %y = tile.silu %part : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @not_ours
// CHECK-SAME: (%arg0: tensor<5x5xf32>) -> tensor<5x5xf32>
func.func @not_ours(%x: !x) -> !x {
  return %x : !x
}
