// RUN: tile-opt %s --tile-select-schedule=target=sm_80 --tile-pad | FileCheck %s

// CHECK-LABEL: @only_the_ragged_dimension_keeps_its_mask
func.func @only_the_ragged_dimension_keeps_its_mask(%x: memref<256x20xf16>, %w: memref<256x16xf16>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  tile.launch %c4 {
  ^bb0(%block: index):
    %row = arith.muli %block, %c64 : index
    %a = tile.alloc : !tile.shared<64x16xf16>
    %b = tile.alloc : !tile.shared<64x32xf16>
    // CHECK: tile.copy %arg1{{.*}} {in_bounds = array<i1: true, true>}
    tile.copy %w[%row, %c0] to %a : memref<256x16xf16> to !tile.shared<64x16xf16>
    // CHECK: tile.copy %arg0{{.*}} {in_bounds = array<i1: true, false>}
    tile.copy %x[%row, %c0] to %b : memref<256x20xf16> to !tile.shared<64x32xf16>
    // An end of the program's own is always kept.
    // CHECK: tile.copy %arg1{{.*}} {in_bounds = array<i1: false, true>}
    tile.copy %w[%row, %c0] row_end %c64 to %a : memref<256x16xf16> to !tile.shared<64x16xf16>
  }
  return
}

// CHECK-LABEL: @whole_tiles_get_a_body_without_masks
// CHECK: scf.if
// CHECK-NEXT: tile.load {{.*}} {in_bounds = array<i1: true, true>}
// CHECK-NEXT: tile.store {{.*}} {in_bounds = array<i1: true, true>}
// CHECK-NEXT: } else {
// CHECK-NEXT: tile.load {{.*}} {in_bounds = array<i1: false, true>}
// CHECK-NEXT: tile.store {{.*}} {in_bounds = array<i1: false, true>}
func.func @whole_tiles_get_a_body_without_masks(%x: memref<?x64xf32>, %y: memref<?x64xf32>, %blocks: index) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  tile.launch %blocks {
  ^bb0(%block: index):
    %row = arith.muli %block, %c8 : index
    %tile = tile.load %x[%row, %c0] : memref<?x64xf32> to !tile.fragment<8x64xf32>
    tile.store %tile to %y[%row, %c0] : !tile.fragment<8x64xf32> to memref<?x64xf32>
  }
  return
}
