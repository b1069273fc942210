// RUN: tile-opt %s --convert-linalg-to-tile | FileCheck %s --check-prefix=RAISED --implicit-check-not=matmul
// RUN: tile-opt %s --tile-tensor-stage | FileCheck %s --implicit-check-not=tile.fused_gemm --implicit-check-not=tile.elementwise
// RUN: tile-run %s --target=sm_90a --device=sim --check
// RUN: tile-run %s --target=gfx942 --device=sim --check

// Each CHECK of a fused op is one kernel, and there are no others.

#mk = affine_map<(m, n, k) -> (m, k)>
#km = affine_map<(m, n, k) -> (k, m)>
#kn = affine_map<(m, n, k) -> (k, n)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#gmk = affine_map<(g, m, n, k) -> (g, m, k)>
#gkm = affine_map<(g, m, n, k) -> (g, k, m)>
#gkn = affine_map<(g, m, n, k) -> (g, k, n)>
#gnk = affine_map<(g, m, n, k) -> (g, n, k)>
#gmn = affine_map<(g, m, n, k) -> (g, m, n)>

// RAISED-LABEL: @plain
// RAISED: %[[ENDS:.*]] = tile.equal_ends {{.*}} : tensor<1xi64>
// RAISED: %[[SUM:.*]] = tile.grouped_gemm %arg0, {{.*}}, %[[ENDS]] :
// RAISED-NEXT: return %[[SUM]]
// CHECK-LABEL: @plain
// CHECK: tile.fused_gemm {{.*}} maps []
func.func @plain(%a: tensor<?x?xf16>, %b: tensor<?x?xf16>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %a, %c0 : tensor<?x?xf16>
  %n = tensor.dim %b, %c1 : tensor<?x?xf16>
  %empty = tensor.empty(%m, %n) : tensor<?x?xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %c = linalg.matmul ins(%a, %b : tensor<?x?xf16>, tensor<?x?xf16>) outs(%init : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %c : tensor<?x?xf32>
}

// CHECK-LABEL: @transposed_weights_and_old_values
// CHECK: tile.fused_gemm {{.*}} ins(%arg2 {{.*}}transpose_b
// CHECK: arith.addf
func.func @transposed_weights_and_old_values(%a: tensor<33x72xbf16>, %b: tensor<24x72xbf16>, %c: tensor<33x24xf32>) -> tensor<33x24xf32> {
  %d = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %b : tensor<33x72xbf16>, tensor<24x72xbf16>) outs(%c : tensor<33x24xf32>) -> tensor<33x24xf32>
  return %d : tensor<33x24xf32>
}

// RAISED-LABEL: @transposed_lhs
// RAISED: linalg.transpose ins(%arg0
// CHECK-LABEL: @transposed_lhs
// CHECK: memref.transpose %arg0
// CHECK: tile.fused_gemm
func.func @transposed_lhs(%a: tensor<40x33xf16>, %b: tensor<40x24xf16>, %c: tensor<33x24xf32>) -> tensor<33x24xf32> {
  %d = linalg.matmul indexing_maps = [#km, #kn, #mn] ins(%a, %b : tensor<40x33xf16>, tensor<40x24xf16>) outs(%c : tensor<33x24xf32>) -> tensor<33x24xf32>
  return %d : tensor<33x24xf32>
}

// CHECK-LABEL: @widened_and_transposed_first
// CHECK: tile.fused_gemm lhs(%arg0 : memref<20x32xf16>) {{.*}}transpose_b
func.func @widened_and_transposed_first(%a: tensor<20x32xf16>, %b: tensor<24x32xf16>) -> tensor<20x24xf32> {
  %init = arith.constant dense<0.0> : tensor<20x24xf32>
  %empty = tensor.empty() : tensor<32x24xf32>
  %wide_a = arith.extf %a : tensor<20x32xf16> to tensor<20x32xf32>
  %wide_b = arith.extf %b : tensor<24x32xf16> to tensor<24x32xf32>
  %bt = linalg.transpose ins(%wide_b : tensor<24x32xf32>) outs(%empty : tensor<32x24xf32>) permutation = [1, 0]
  %c = linalg.matmul ins(%wide_a, %bt : tensor<20x32xf32>, tensor<32x24xf32>) outs(%init : tensor<20x24xf32>) -> tensor<20x24xf32>
  return %c : tensor<20x24xf32>
}

// CHECK-LABEL: @two_types
// CHECK: tile.elementwise ins(%arg0
// CHECK: tile.fused_gemm lhs({{.*}} : memref<20x32xf32>)
func.func @two_types(%a: tensor<20x32xf16>, %b: tensor<32x24xf32>, %c: tensor<20x24xf32>) -> tensor<20x24xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<20x32xf16>, tensor<32x24xf32>) outs(%c : tensor<20x24xf32>) -> tensor<20x24xf32>
  return %d : tensor<20x24xf32>
}

// CHECK-LABEL: @gate_and_up
// CHECK: tile.fused_gemm {{.*}} weights(%{{[^,]*}}, %
// CHECK: tile.silu
func.func @gate_and_up(%x: tensor<20x32xf16>, %gate: tensor<32x24xf16>, %up: tensor<32x24xf16>) -> tensor<20x24xf32> {
  %zero = arith.constant dense<0.0> : tensor<20x24xf32>
  %one = arith.constant dense<1.0> : tensor<20x24xf32>
  %g = linalg.matmul ins(%x, %gate : tensor<20x32xf16>, tensor<32x24xf16>) outs(%zero : tensor<20x24xf32>) -> tensor<20x24xf32>
  %u = linalg.matmul ins(%x, %up : tensor<20x32xf16>, tensor<32x24xf16>) outs(%zero : tensor<20x24xf32>) -> tensor<20x24xf32>
  %negated = arith.negf %g : tensor<20x24xf32>
  %exponential = math.exp %negated : tensor<20x24xf32>
  %denominator = arith.addf %one, %exponential : tensor<20x24xf32>
  %silu = arith.divf %g, %denominator : tensor<20x24xf32>
  %out = arith.mulf %silu, %u : tensor<20x24xf32>
  return %out : tensor<20x24xf32>
}

// CHECK-LABEL: @batch_with_bias
// CHECK: tile.fused_gemm {{.*}}transpose_b
// CHECK: math.tanh
func.func @batch_with_bias(%a: tensor<3x?x32xf16>, %b: tensor<3x24x32xf16>, %bias: tensor<3x24xf32>, %scale: tensor<3x?x24xf32>) -> tensor<3x?x24xf16> {
  %init = linalg.broadcast ins(%bias : tensor<3x24xf32>) outs(%scale : tensor<3x?x24xf32>) dimensions = [1]
  %c = linalg.batch_matmul indexing_maps = [#gmk, #gnk, #gmn] ins(%a, %b : tensor<3x?x32xf16>, tensor<3x24x32xf16>) outs(%init : tensor<3x?x24xf32>) -> tensor<3x?x24xf32>
  %scaled = linalg.mul ins(%c, %scale : tensor<3x?x24xf32>, tensor<3x?x24xf32>) outs(%c : tensor<3x?x24xf32>) -> tensor<3x?x24xf32>
  %tanh = math.tanh %scaled : tensor<3x?x24xf32>
  %out = arith.truncf %tanh : tensor<3x?x24xf32> to tensor<3x?x24xf16>
  return %out : tensor<3x?x24xf16>
}

// CHECK-LABEL: @dynamic_batch
// CHECK: tile.fused_gemm {{.*}} memref<?xi64>
func.func @dynamic_batch(%a: tensor<?x5x16xf16>, %b: tensor<?x16x8xf16>, %c: tensor<?x5x8xf32>) -> tensor<?x5x8xf32> {
  %d = linalg.batch_matmul ins(%a, %b : tensor<?x5x16xf16>, tensor<?x16x8xf16>) outs(%c : tensor<?x5x8xf32>) -> tensor<?x5x8xf32>
  return %d : tensor<?x5x8xf32>
}

// Weights that every batch shares make one group.
// CHECK-LABEL: @shared_weights
// CHECK: tile.fused_gemm lhs({{.*}} : memref<30x32xf16>) weights({{.*}} : memref<1x32x24xf16>)
func.func @shared_weights(%a: tensor<3x10x32xf16>, %b: tensor<32x24xf16>) -> tensor<3x10x24xf32> {
  %init = arith.constant dense<0.0> : tensor<3x10x24xf32>
  %empty = tensor.empty() : tensor<3x32x24xf16>
  %all = linalg.broadcast ins(%b : tensor<32x24xf16>) outs(%empty : tensor<3x32x24xf16>) dimensions = [0]
  %c = linalg.batch_matmul ins(%a, %all : tensor<3x10x32xf16>, tensor<3x32x24xf16>) outs(%init : tensor<3x10x24xf32>) -> tensor<3x10x24xf32>
  return %c : tensor<3x10x24xf32>
}

// A mask that every batch shares is indexed by neither the row nor the group.
// CHECK-LABEL: @batch_transposed_and_masked
// CHECK: tile.elementwise ins(%arg0
// CHECK: tile.fused_gemm
// CHECK: tile.elementwise
func.func @batch_transposed_and_masked(%a: tensor<2x32x10xf16>, %b: tensor<2x32x24xf16>, %mask: tensor<10x24xf32>) -> tensor<2x10x24xf32> {
  %empty = tensor.empty() : tensor<2x10x24xf32>
  %init = linalg.broadcast ins(%mask : tensor<10x24xf32>) outs(%empty : tensor<2x10x24xf32>) dimensions = [0]
  %c = linalg.batch_matmul indexing_maps = [#gkm, #gkn, #gmn] ins(%a, %b : tensor<2x32x10xf16>, tensor<2x32x24xf16>) outs(%init : tensor<2x10x24xf32>) -> tensor<2x10x24xf32>
  return %c : tensor<2x10x24xf32>
}

// CHECK-LABEL: @batch_of_one_then_another
// CHECK-COUNT-2: tile.fused_gemm
func.func @batch_of_one_then_another(%a: tensor<1x10x16xf32>, %b: tensor<1x16x16xf32>) -> tensor<1x10x16xf32> {
  %init = arith.constant dense<0.0> : tensor<1x10x16xf32>
  %c = linalg.batch_matmul ins(%a, %b : tensor<1x10x16xf32>, tensor<1x16x16xf32>) outs(%init : tensor<1x10x16xf32>) -> tensor<1x10x16xf32>
  %d = linalg.contract indexing_maps = [#gmk, #gnk, #gmn] ins(%c, %b : tensor<1x10x16xf32>, tensor<1x16x16xf32>) outs(%init : tensor<1x10x16xf32>) -> tensor<1x10x16xf32>
  return %d : tensor<1x10x16xf32>
}

// With one term, rounding once and rounding at each step differ by the last bit at most.
// CHECK-LABEL: @narrow_result
// CHECK: tile.fused_gemm
// CHECK: arith.extf
// CHECK-NEXT: arith.addf {{.*}} : f32
// CHECK-NEXT: arith.truncf {{.*}} : f32 to f16
func.func @narrow_result(%a: tensor<20x1xf16>, %b: tensor<1x24xf16>, %c: tensor<20x24xf16>) -> tensor<20x24xf16> {
  %d = linalg.matmul ins(%a, %b : tensor<20x1xf16>, tensor<1x24xf16>) outs(%c : tensor<20x24xf16>) -> tensor<20x24xf16>
  return %d : tensor<20x24xf16>
}
