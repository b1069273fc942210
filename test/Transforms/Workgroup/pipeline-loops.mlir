// RUN: tile-opt %s --tile-select-schedule --tile-assign-layouts --tile-pad-shared \
// RUN:   --tile-pipeline-loops | FileCheck %s

!matrix = memref<64x512xf16>
!buffer = !tile.shared<64x64xf16>
!sums = !tile.fragment<64x64xf32>

// CHECK-LABEL: @a_refilled_buffer_becomes_a_ring
// CHECK: %[[RING:.*]] = tile.ring : !tile.ring<3 of
// CHECK-NEXT: scf.for
// CHECK-NEXT: %[[EMPTY:.*]] = tile.acquire %[[RING]]
// CHECK-NEXT: tile.copy {{.*}} to %[[EMPTY]]
// CHECK-NEXT: tile.commit %[[RING]]
// CHECK-NEXT: %[[FULL:.*]] = tile.wait %[[RING]]
// CHECK-NEXT: tile.mma %[[FULL]], %[[FULL]]
// CHECK-NEXT: tile.release %[[RING]]
func.func @a_refilled_buffer_becomes_a_ring(%x: !matrix, %y: memref<64x64xf32>, %count: index) attributes {tile.target = "sm_80"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  tile.launch %count attributes {schedule = #tile.schedule<stages = 3>} {
  ^bb0(%block: index):
    %start = tile.load %y[%c0, %c0] : memref<64x64xf32> to !sums
    %total = scf.for %k = %c0 to %c512 step %c64 iter_args(%sums = %start) -> !sums {
      %a = tile.alloc : !buffer
      tile.copy %x[%c0, %k] to %a by async : !matrix to !buffer
      %next = tile.mma %a, %a, %sums : !buffer, !buffer, !sums
      scf.yield %next : !sums
    }
    tile.store %total to %y[%c0, %c0] : !sums to memref<64x64xf32>
  }
  return
}

// CHECK-LABEL: @a_signalled_ring_lasts_the_whole_kernel
// CHECK: ^bb0
// CHECK-NEXT: tile.ring {signalled} : !tile.ring<4 of
func.func @a_signalled_ring_lasts_the_whole_kernel(%x: !matrix, %y: memref<64x64xf32>, %count: index) attributes {tile.target = "sm_90a"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  tile.launch %count attributes {schedule = #tile.schedule<stages = 4>} {
  ^bb0(%block: index):
    %start = tile.load %y[%c0, %c0] : memref<64x64xf32> to !sums
    %total = scf.for %k = %c0 to %c512 step %c64 iter_args(%sums = %start) -> !sums {
      %a = tile.alloc : !buffer
      tile.copy %x[%c0, %k] to %a by tensor : !matrix to !buffer
      %next = tile.mma %a, %a, %sums : !buffer, !buffer, !sums
      scf.yield %next : !sums
    }
    tile.store %total to %y[%c0, %c0] : !sums to memref<64x64xf32>
  }
  return
}

// CHECK-LABEL: @copies_do_not_overtake_a_store
// CHECK-NOT: tile.ring
// CHECK: return
func.func @copies_do_not_overtake_a_store(%x: !matrix, %y: memref<64x64xf32>, %count: index) attributes {tile.target = "sm_80"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  tile.launch %count attributes {schedule = #tile.schedule<stages = 3>} {
  ^bb0(%block: index):
    %start = tile.load %y[%c0, %c0] : memref<64x64xf32> to !sums
    %total = scf.for %k = %c0 to %c512 step %c64 iter_args(%sums = %start) -> !sums {
      %a = tile.alloc : !buffer
      tile.copy %x[%c0, %k] to %a : !matrix to !buffer
      %next = tile.mma %a, %a, %sums : !buffer, !buffer, !sums
      tile.copy_out %a to %x[%c0, %c64] : !buffer to !matrix
      scf.yield %next : !sums
    }
    tile.store %total to %y[%c0, %c0] : !sums to memref<64x64xf32>
  }
  return
}
