// RUN: tile-opt %s --tile-select-schedule --tile-trim-rows | FileCheck %s

!matrix = memref<64x512xf16>
!buffer = !tile.shared<64x64xf16>
!sums = !tile.fragment<64x64xf32>

// CHECK-LABEL: @each_height_gets_a_loop
// CHECK: scf.index_switch
// CHECK: case 1 {
// CHECK:   scf.for
// CHECK:     tile.mma {{.*}} rows %c32
// CHECK: default {
// CHECK:   scf.for
// CHECK:     tile.mma {{.*}} rows %c64
func.func @each_height_gets_a_loop(%x: !matrix, %y: memref<64x64xf32>, %count: index) attributes {tile.target = "sm_90a"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  tile.launch %count attributes {schedule = #tile.schedule<row_step = 32>} {
  ^bb0(%block: index):
    %start = tile.load %y[%c0, %c0] : memref<64x64xf32> to !sums
    %total = scf.for %k = %c0 to %c512 step %c64 iter_args(%sums = %start) -> !sums {
      %a = tile.alloc : !buffer
      tile.copy %x[%c0, %k] to %a : !matrix to !buffer
      %next = tile.mma %a, %a, %sums rows %count : !buffer, !buffer, !sums
      scf.yield %next : !sums
    }
    tile.store %total to %y[%c0, %c0] : !sums to memref<64x64xf32>
  }
  return
}

// CHECK-LABEL: @a_height_that_changes_in_the_loop_is_left
// CHECK-NOT: scf.index_switch
// CHECK: return
func.func @a_height_that_changes_in_the_loop_is_left(%x: !matrix, %y: memref<64x64xf32>, %count: index) attributes {tile.target = "sm_90a"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  tile.launch %count attributes {schedule = #tile.schedule<row_step = 32>} {
  ^bb0(%block: index):
    %start = tile.load %y[%c0, %c0] : memref<64x64xf32> to !sums
    %total = scf.for %k = %c0 to %c512 step %c64 iter_args(%sums = %start) -> !sums {
      %a = tile.alloc : !buffer
      tile.copy %x[%c0, %k] to %a : !matrix to !buffer
      %next = tile.mma %a, %a, %sums rows %k : !buffer, !buffer, !sums
      scf.yield %next : !sums
    }
    tile.store %total to %y[%c0, %c0] : !sums to memref<64x64xf32>
  }
  return
}
