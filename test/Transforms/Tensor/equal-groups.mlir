// RUN: tile-opt %s --tile-fuse --tile-bufferize | FileCheck %s --implicit-check-not=tile.elementwise --implicit-check-not=memref.alloc
// RUN: tile-run %s --target=sm_90a --device=sim --shape=0:3x70x64 --shape=1:3x64x40 --check
// RUN: tile-run %s --target=gfx942 --device=sim --shape=0:3x70x64 --shape=1:3x64x40 --place=0:pad=8 --check

// Neither the ends nor the reshapes take a kernel or any memory.

// CHECK-LABEL: func @batched(
// CHECK: cf.assert {{.*}} "expected dimension 0 of argument 0 to equal dimension 0 of argument 1"
// CHECK-DAG: %[[ENDS:.*]] = tile.equal_ends {{.*}} : memref<?xi64>
// CHECK-DAG: %[[LHS:.*]] = memref.collapse_shape %arg0
// CHECK-DAG: %[[OUT:.*]] = memref.collapse_shape %arg2
// CHECK: tile.fused_gemm lhs(%[[LHS]] {{.*}} ends(%[[ENDS]] {{.*}} outs(%[[OUT]]
func.func @batched(%x: tensor<?x?x64xf16>, %w: tensor<?x64x40xf16>) -> tensor<?x?x40xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %groups = tensor.dim %x, %c0 : tensor<?x?x64xf16>
  %rows = tensor.dim %x, %c1 : tensor<?x?x64xf16>
  %ends = tile.equal_ends %rows groups %groups : tensor<?xi64>
  %lhs = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x?x64xf16> into tensor<?x64xf16>
  %acc = tile.grouped_gemm %lhs, %w, %ends
      : (tensor<?x64xf16>, tensor<?x64x40xf16>, tensor<?xi64>) -> tensor<?x40xf32>
  %out = tensor.expand_shape %acc [[0, 1], [2]] output_shape [%groups, %rows, 40]
      : tensor<?x40xf32> into tensor<?x?x40xf32>
  return %out : tensor<?x?x40xf32>
}
