// Unit/ReferenceTest.cpp checks the values that these ops compute.
// RUN: tile-opt %s --convert-tile-to-linalg | FileCheck %s --implicit-check-not=tile.
// RUN: tile-opt %s --tile-fuse --convert-tile-to-linalg | FileCheck %s --check-prefix=FUSED --implicit-check-not=tile.
// RUN: not tile-opt %s --tile-fuse --tile-bufferize --convert-tile-to-linalg 2>&1 | FileCheck %s --check-prefix=LATE

// FUSED: linalg.matmul
// LATE: error: {{.*}} run this pass before --tile-bufferize

// CHECK-LABEL: @product
// CHECK: linalg.fill
// CHECK: scf.for
// CHECK:   cf.assert {{.*}} "expected group ends that are not negative and do not decrease"
// CHECK:   cf.assert {{.*}} "expected group ends that do not exceed the number of rows"
// CHECK:   linalg.matmul ins({{.*}} : tensor<?x8xf32>, tensor<8x4xf32>)
func.func @product(%x: tensor<?x8xf16>, %w: tensor<2x4x8xf16>, %e: tensor<2xi32>) -> tensor<?x4xf32> {
  %y = tile.grouped_gemm %x, %w, %e {transpose_b} : (tensor<?x8xf16>, tensor<2x4x8xf16>, tensor<2xi32>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: @silu
// CHECK: linalg.generic
// CHECK:   arith.extf
// CHECK:   math.exp {{.*}} : f32
// CHECK:   arith.select
// CHECK:   arith.truncf
func.func @silu(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = tile.silu %x : tensor<?xbf16>
  return %y : tensor<?xbf16>
}

// CHECK-LABEL: @shuffle
// CHECK: linalg.generic {{.*}} ins(%arg0 : tensor<4x8xf32>) outs(%{{.*}} : tensor<8x4xf16>)
// CHECK:   arith.truncf
func.func @shuffle(%x: tensor<4x8xf32>) -> tensor<8x4xf16> {
  %y = tile.epilogue_shuffle %x {transpose} : tensor<4x8xf32> to tensor<8x4xf16>
  return %y : tensor<8x4xf16>
}

// CHECK-LABEL: @expand_groups
// CHECK: %[[GROUPS:.*]]:2 = scf.for
// CHECK: linalg.generic
// CHECK:   tensor.extract %[[GROUPS]]#0
// CHECK:   scf.if
// CHECK:     tensor.extract %arg0
func.func @expand_groups(%v: tensor<2x8xf32>, %e: tensor<2xi64>) -> tensor<5x8xf32> {
  %y = tile.expand_groups %v, %e : tensor<2x8xf32>, tensor<2xi64> -> tensor<5x8xf32>
  return %y : tensor<5x8xf32>
}
