// RUN: tile-opt %s --convert-linalg-to-tile | FileCheck %s --implicit-check-not=linalg. --implicit-check-not=memref.alloc
// RUN: tile-opt %s --tile-pipeline=target=sm_80 | not grep 'tile\.[a-z_]* %'

!a = memref<40x32xf16>
!b = memref<32x24xf16>
!c = memref<40x24xf32>

// CHECK-LABEL: @temporaries_vanish
// CHECK: tile.fused_gemm lhs(%arg0 {{.*}} ins(%arg2 : {{.*}} outs(%arg3
// CHECK: arith.addf
// CHECK-NEXT: tile.silu
// CHECK-NEXT: tile.yield
func.func @temporaries_vanish(%a: !a, %b: !b, %bias: memref<24xf32>, %out: !c) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %sum = memref.alloc() : !c
  linalg.fill ins(%zero : f32) outs(%sum : !c)
  linalg.matmul ins(%a, %b : !a, !b) outs(%sum : !c)
  %other = memref.alloc() : !c
  linalg.broadcast ins(%bias : memref<24xf32>) outs(%other : !c) dimensions = [0]
  linalg.add ins(%sum, %other : !c, !c) outs(%sum : !c)
  linalg.map ins(%sum : !c) outs(%other : !c) (%x: f32, %unused: f32) {
    %negated = arith.negf %x : f32
    %exponential = math.exp %negated : f32
    %denominator = arith.addf %exponential, %one : f32
    %sigmoid = arith.divf %one, %denominator : f32
    linalg.yield %sigmoid : f32
  }
  linalg.mul ins(%sum, %other : !c, !c) outs(%out : !c)
  memref.dealloc %sum : !c
  memref.dealloc %other : !c
  return
}

// CHECK-LABEL: @accumulates_in_a_loop
// CHECK: scf.for
// CHECK: tile.fused_gemm {{.*}} ins(%arg2 : {{.*}} outs(%arg2
func.func @accumulates_in_a_loop(%a: !a, %b: !b, %c: !c, %times: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %times step %c1 {
    linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)
  }
  return
}

// CHECK-LABEL: @the_caller_sees_both
// CHECK: tile.fused_gemm {{.*}} outs(%arg2
// CHECK: tile.elementwise ins(%arg2 {{.*}} outs(%arg3
func.func @the_caller_sees_both(%a: !a, %b: !b, %c: !c, %d: !c) {
  linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)
  linalg.exp ins(%c : !c) outs(%d : !c)
  return
}

// One kernel would overwrite its lhs while other blocks still read it.
// CHECK-LABEL: @reuses_its_lhs
// CHECK: %[[SUM:.*]] = memref.alloc
// CHECK: tile.fused_gemm {{.*}} outs(%[[SUM]]
// CHECK: tile.elementwise {{.*}} outs(%arg0
func.func @reuses_its_lhs(%a: !c, %b: memref<24x24xf32>) {
  %zero = arith.constant 0.0 : f32
  %sum = memref.alloc() : !c
  linalg.fill ins(%zero : f32) outs(%sum : !c)
  linalg.matmul ins(%a, %b : !c, memref<24x24xf32>) outs(%sum : !c)
  linalg.exp ins(%sum : !c) outs(%a : !c)
  return
}

// CHECK-LABEL: @batch
// CHECK: tile.fused_gemm lhs({{.*}} : memref<?x32xf16>) weights(%arg1 {{.*}} outs({{.*}} : memref<?x24xf32>)
func.func @batch(%a: memref<?x?x32xf16>, %b: memref<?x32x24xf16>, %c: memref<?x?x24xf32>) {
  linalg.batch_matmul ins(%a, %b : memref<?x?x32xf16>, memref<?x32x24xf16>) outs(%c : memref<?x?x24xf32>)
  return
}

// CHECK-LABEL: @rows_with_gaps_stay
// CHECK-NEXT: linalg.batch_matmul
func.func @rows_with_gaps_stay(%a: memref<2x4x8xf16, strided<[64, 8, 1]>>, %b: memref<2x8x8xf16>, %c: memref<2x4x8xf32>) {
  linalg.batch_matmul ins(%a, %b : memref<2x4x8xf16, strided<[64, 8, 1]>>, memref<2x8x8xf16>) outs(%c : memref<2x4x8xf32>)
  return
}

// CHECK-LABEL: @unrelated_ops_stay
// CHECK: tile.fused_gemm
// CHECK: linalg.exp ins(%arg3
func.func @unrelated_ops_stay(%a: !a, %b: !b, %c: !c, %host: !c) {
  linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)
  linalg.exp ins(%host : !c) outs(%host : !c)
  return
}
