// Every op prints as it is written here, also after a trip through bytecode and the generic form.
// RUN: tile-opt %s --emit-bytecode | tile-opt --mlir-print-op-generic \
// RUN:   | tile-opt --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @attributes
func.func private @attributes() attributes {
  // CHECK-SAME: #tile.schedule<tile = [64, 128, 32], warps = [2, 2], mma = "mma_sync", k_pack = 1, lhs_copy = async, weight_copy = registers, store = tensor, stages = 3, producers = 4, cluster = 2, blocks = 1, band = 8, row_step = 16, piece = 32, buffers = 2, shuffle = ck>
  a = #tile.schedule<tile = [64, 128, 32], warps = [2, 2], mma = "mma_sync", k_pack = 1, lhs_copy = async, weight_copy = registers, store = tensor, stages = 3, producers = 4, cluster = 2, blocks = 1, band = 8, row_step = 16, piece = 32, buffers = 2, shuffle = ck>,
  // CHECK-SAME: #tile.schedule<>
  b = #tile.schedule<>,
  // CHECK-SAME: #tile.banks<row_major panel 64 swizzle [16, 32, 64]>
  c = #tile.banks<row_major panel 64 swizzle [16, 32, 64]>,
  // CHECK-SAME: #tile.banks<column_major pad 4 every 256>
  d = #tile.banks<column_major pad 4 every 256>,
  // Digits that continue each other merge, and those with one value vanish.
  // CHECK-SAME: #tile.registers<register = [6: column 1], lane = [32: row 1], warp = [4: same]>
  e = #tile.registers<register = [2: column 1, 3: column 2], lane = [32: row 1, 1: column 6], warp = [4: same]>
}

!a = !tile.shared<16x32xf16>
!b = !tile.shared<32x8xf16>
!sums = !tile.fragment<16x8xf32>

// CHECK-LABEL: @tiles
func.func @tiles(%x: memref<?x?xf16>, %y: memref<?x?xf32>, %i: index, %zero: f32) {
  // CHECK: %[[A:.*]] = tile.alloc {offset = 16 : i32, teams = 2 : i32} : !tile.shared<16x32xf16>
  %a = tile.alloc {offset = 16 : i32, teams = 2 : i32} : !a
  %b = tile.alloc : !b
  // CHECK: tile.copy %arg0[%arg2, %arg2] row_end %arg2 to %[[A]] by async {loose_rows} : memref<?x?xf16> to !tile.shared<16x32xf16>
  tile.copy %x[%i, %i] row_end %i to %a by async {loose_rows} : memref<?x?xf16> to !a
  // CHECK: tile.copy_out %[[A]] to %arg0[%arg2, %arg2] column_end %arg2 by tensor {dims = array<i32: 1, 0>} : !tile.shared<16x32xf16> to memref<?x?xf16>
  tile.copy_out %a to %x[%i, %i] column_end %i by tensor {dims = array<i32: 1, 0>} : !a to memref<?x?xf16>
  // CHECK: %[[READ:.*]] = tile.read %[[A]] : !tile.shared<16x32xf16> to !tile.fragment<16x32xf16>
  %read = tile.read %a : !a to !tile.fragment<16x32xf16>
  // CHECK: tile.write %[[READ]] to %[[A]] : !tile.fragment<16x32xf16> to !tile.shared<16x32xf16>
  tile.write %read to %a : !tile.fragment<16x32xf16> to !a
  // CHECK: %[[ZEROS:.*]] = tile.splat %arg3 : !tile.fragment<16x8xf32>
  %zeros = tile.splat %zero : !sums
  // CHECK: %[[SUMS:.*]] = tile.mma %[[A]], %{{.*}}, %[[ZEROS]] rows %arg2 : !tile.shared<16x32xf16>, !tile.shared<32x8xf16>, !tile.fragment<16x8xf32>
  %sums = tile.mma %a, %b, %zeros rows %i : !a, !b, !sums
  // CHECK: %[[BIAS:.*]] = tile.load %arg1[%arg2, %arg2] {dims = array<i32: -1, 1>, in_bounds = array<i1: true, false>} : memref<?x?xf32> to !tile.fragment<16x8xf32>
  %bias = tile.load %y[%i, %i] {dims = array<i32: -1, 1>, in_bounds = array<i1: true, false>} : memref<?x?xf32> to !sums
  // CHECK: %[[MAP:.*]] = tile.map %[[SUMS]], %[[BIAS]] : (!tile.fragment<16x8xf32>, !tile.fragment<16x8xf32>) -> !tile.fragment<16x8xf32> {
  %map = tile.map %sums, %bias : (!sums, !sums) -> !sums {
  ^bb0(%left: f32, %right: f32):
    %sum = arith.addf %left, %right : f32
    tile.yield %sum : f32
  }
  // CHECK: %[[BAND:.*]] = tile.slice %[[MAP]] from 8 : !tile.fragment<16x8xf32> to !tile.fragment<8x8xf32>
  %band = tile.slice %map from 8 : !sums to !tile.fragment<8x8xf32>
  // CHECK: %[[MOVED:.*]] = tile.shuffle %[[BAND]] : !tile.fragment<8x8xf32> to !tile.fragment<8x8xf32>
  %moved = tile.shuffle %band : !tile.fragment<8x8xf32> to !tile.fragment<8x8xf32>
  // CHECK: tile.store %[[MOVED]] to %arg1[%arg2, %arg2] : !tile.fragment<8x8xf32> to memref<?x?xf32>
  tile.store %moved to %y[%i, %i] : !tile.fragment<8x8xf32> to memref<?x?xf32>
  return
}

!ring = !tile.ring<3 of !a, !b>

// CHECK-LABEL: @structure
func.func @structure(%x: memref<?x64xf16>, %ends: memref<8xi32>, %rows: index, %likely: i1) {
  // CHECK: %[[BLOCKS:.*]] = tile.multiprocessors
  %blocks = tile.multiprocessors
  // CHECK: tile.prefer %arg3
  tile.prefer %likely
  // CHECK: tile.group_ends %arg1, %arg2 : memref<8xi32>
  tile.group_ends %ends, %rows : memref<8xi32>
  // CHECK: tile.tensor_map %arg0 order [1, 0] box [64, 32] swizzle 128 : memref<?x64xf16> -> !llvm.ptr
  %map = tile.tensor_map %x order [1, 0] box [64, 32] swizzle 128 : memref<?x64xf16> -> !llvm.ptr
  // CHECK: tile.launch %[[BLOCKS]] attributes {schedule = #tile.schedule<producers = 1>} {
  tile.launch %blocks attributes {schedule = #tile.schedule<producers = 1>} {
  ^bb0(%block: index):
    // CHECK: %[[RING:.*]] = tile.ring {signalled} : !tile.ring<3 of !tile.shared<16x32xf16>, !tile.shared<32x8xf16>>
    %ring = tile.ring {signalled} : !ring
    // CHECK: tile.roles consumers {
    tile.roles consumers {
      // CHECK: tile.for_tiles %arg1, %arg2, %arg2 tile [16, 8] : memref<8xi32> {
      tile.for_tiles %ends, %rows, %rows tile [16, 8] : memref<8xi32> {
      ^bb0(%group: index, %row: index, %row_end: index, %column: index):
        // CHECK: %{{.*}}:2 = tile.wait %[[RING]] {ahead = 1 : i32} : !tile.ring<
        %full:2 = tile.wait %ring {ahead = 1 : i32} : !ring
        // CHECK: tile.release %[[RING]] : !tile.ring<
        tile.release %ring : !ring
        // CHECK: tile.barrier {pending_stores = 1 : i32, teams = 2 : i32}
        tile.barrier {pending_stores = 1 : i32, teams = 2 : i32}
      }
    // CHECK: } producers {
    } producers {
      // CHECK: %{{.*}}:2 = tile.acquire %[[RING]] {free} : !tile.ring<
      %empty:2 = tile.acquire %ring {free} : !ring
      // CHECK: tile.commit %[[RING]] : !tile.ring<
      tile.commit %ring : !ring
    }
  }
  return
}
