// RUN: tile-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @idle_shuffle
// CHECK-NEXT: return %arg0
func.func @idle_shuffle(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %y = tile.epilogue_shuffle %x : tensor<4x8xf32> to tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @transposes_cancel
// CHECK-NEXT: tile.epilogue_shuffle %arg0 : tensor<4x8xf32> to tensor<4x8xf16>
// CHECK-NEXT: return
func.func @transposes_cancel(%x: tensor<4x8xf32>) -> tensor<4x8xf16> {
  %t = tile.epilogue_shuffle %x {transpose} : tensor<4x8xf32> to tensor<8x4xf32>
  %y = tile.epilogue_shuffle %t {transpose} : tensor<8x4xf32> to tensor<4x8xf16>
  return %y : tensor<4x8xf16>
}

// CHECK-LABEL: @rounding_stays
// CHECK-COUNT-2: tile.epilogue_shuffle
func.func @rounding_stays(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %t = tile.epilogue_shuffle %x : tensor<4x8xf32> to tensor<4x8xf16>
  %y = tile.epilogue_shuffle %t : tensor<4x8xf16> to tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @product_sees_static_sizes
// CHECK-NEXT: tile.grouped_gemm %arg0, %arg1, %arg2 : (tensor<4x8xf16>,
func.func @product_sees_static_sizes(%x: tensor<4x8xf16>, %w: tensor<2x8x8xf16>, %e: tensor<2xi32>) -> tensor<?x8xf32> {
  %c = tensor.cast %x : tensor<4x8xf16> to tensor<?x?xf16>
  %y = tile.grouped_gemm %c, %w, %e : (tensor<?x?xf16>, tensor<2x8x8xf16>, tensor<2xi32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: @product_stays_valid
// CHECK-NEXT: tensor.cast
func.func @product_stays_valid(%x: tensor<4x9xf16>, %w: tensor<2x8x8xf16>, %e: tensor<2xi32>) -> tensor<?x8xf32> {
  %c = tensor.cast %x : tensor<4x9xf16> to tensor<?x?xf16>
  %y = tile.grouped_gemm %c, %w, %e : (tensor<?x?xf16>, tensor<2x8x8xf16>, tensor<2xi32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: @effects_on_memrefs_stay
// CHECK-NEXT: tile.result_shape
// CHECK-NEXT: tile.elementwise
// CHECK-NEXT: arith.constant
func.func @effects_on_memrefs_stay(%out: memref<4xf32>) {
  tile.result_shape %out[] : memref<4xf32>
  tile.elementwise maps [] outs(%out : memref<4xf32>) {
    %one = arith.constant 1.0 : f32
    tile.yield %one : f32
  }
  return
}
