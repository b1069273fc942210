// RUN: tile-opt %s | tile-opt | FileCheck %s
// RUN: tile-opt %s --mlir-print-op-generic | tile-opt | FileCheck %s
// RUN: tile-opt %s --emit-bytecode | tile-opt | FileCheck %s

// CHECK-LABEL: @grouped_gemm
// CHECK: tile.grouped_gemm %arg0, %arg1, %arg2 {transpose_b} : (tensor<?x20xf8E5M2>, tensor<2x7x?xf8E5M2>, tensor<?xi64>) -> tensor<?x7xf32>
func.func @grouped_gemm(%x: tensor<?x20xf8E5M2>, %w: tensor<2x7x?xf8E5M2>, %e: tensor<?xi64>) -> tensor<?x7xf32> {
  %y = tile.grouped_gemm %x, %w, %e {transpose_b} : (tensor<?x20xf8E5M2>, tensor<2x7x?xf8E5M2>, tensor<?xi64>) -> tensor<?x7xf32>
  return %y : tensor<?x7xf32>
}

// CHECK-LABEL: @silu
// CHECK: tile.silu %arg0 : tensor<2x?x3xbf16>
// CHECK: tile.silu %arg1 : f16
func.func @silu(%x: tensor<2x?x3xbf16>, %s: f16) {
  %y = tile.silu %x : tensor<2x?x3xbf16>
  %t = tile.silu %s : f16
  return
}

// CHECK-LABEL: @epilogue_shuffle
// CHECK: tile.epilogue_shuffle %arg0 {transpose} : tensor<?x8xf32> to tensor<8x?xf16>
func.func @epilogue_shuffle(%x: tensor<?x8xf32>) {
  %y = tile.epilogue_shuffle %x {transpose} : tensor<?x8xf32> to tensor<8x?xf16>
  return
}

// CHECK-LABEL: @expand_groups
// CHECK: tile.expand_groups %arg0, %arg1 rows %arg2 : tensor<2x8xf16>, tensor<2xi32> -> tensor<?x8xf16>
// CHECK: tile.expand_groups %arg0, %arg1 : tensor<2x8xf16>, tensor<2xi32> -> tensor<5x8xf16>
func.func @expand_groups(%v: tensor<2x8xf16>, %e: tensor<2xi32>, %m: index) {
  %a = tile.expand_groups %v, %e rows %m : tensor<2x8xf16>, tensor<2xi32> -> tensor<?x8xf16>
  %b = tile.expand_groups %v, %e : tensor<2x8xf16>, tensor<2xi32> -> tensor<5x8xf16>
  return
}

// CHECK-LABEL: @fused_gemm
// CHECK: tile.result_shape %arg4[%arg5] : memref<8x?xf32>
// CHECK: tile.fused_gemm lhs(%arg0 : memref<?x4xf16>) weights(%arg1, %arg1 : memref<2x4x8xf16>, memref<2x4x8xf16>)
// CHECK-SAME: ends(%arg2 : memref<2xi32>) ins(%arg3 : memref<2xf32>) maps [#map] outs(%arg4 : memref<8x?xf32>) attributes {transpose}
func.func @fused_gemm(%x: memref<?x4xf16>, %w: memref<2x4x8xf16>, %e: memref<2xi32>, %s: memref<2xf32>, %out: memref<8x?xf32>, %m: index) {
  tile.result_shape %out[%m] : memref<8x?xf32>
  tile.fused_gemm lhs(%x : memref<?x4xf16>) weights(%w, %w : memref<2x4x8xf16>, memref<2x4x8xf16>)
      ends(%e : memref<2xi32>) ins(%s : memref<2xf32>) maps [affine_map<(g, m, n) -> (g)>]
      outs(%out : memref<8x?xf32>) attributes {transpose} {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %y = math.fma %a, %b, %c : f32
    tile.yield %y : f32
  }
  return
}

// CHECK-LABEL: @elementwise
// CHECK: tile.elementwise maps [] outs(%arg0 : tensor<i1>) {
// CHECK: } -> tensor<i1>
func.func @elementwise(%init: tensor<i1>) {
  %y = tile.elementwise maps [] outs(%init : tensor<i1>) {
    %true = arith.constant true
    tile.yield %true : i1
  } -> tensor<i1>
  return
}
