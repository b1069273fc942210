// RUN: tile-opt %s --tile-select-schedule=target=sm_90a --tile-allocate-shared | FileCheck %s

!matrix = memref<64x64xf16>
!buffer = !tile.shared<64x64xf16, #tile.banks<row_major panel 64 swizzle [16, 32, 64]>>

// CHECK-LABEL: @buffers_that_live_together_lie_apart
// CHECK: shared_bytes = 16384
// CHECK: tile.alloc {offset = 0
// CHECK-NEXT: tile.alloc {offset = 8192
// CHECK-NEXT: tile.copy
// CHECK-NEXT: tile.copy
// One barrier serves both.
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.copy_out
// CHECK-NEXT: tile.copy_out
func.func @buffers_that_live_together_lie_apart(%x: !matrix, %i: index) {
  tile.launch %i {
  ^bb0(%block: index):
    %a = tile.alloc : !buffer
    %b = tile.alloc : !buffer
    tile.copy %x[%i, %i] to %a : !matrix to !buffer
    tile.copy %x[%i, %i] to %b : !matrix to !buffer
    tile.copy_out %a to %x[%i, %i] : !buffer to !matrix
    tile.copy_out %b to %x[%i, %i] : !buffer to !matrix
  }
  return
}

// CHECK-LABEL: @reused_bytes_wait_for_their_last_reader
// CHECK: shared_bytes = 8192
// CHECK: tile.copy_out
// CHECK-NEXT: tile.alloc {offset = 0
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.copy
func.func @reused_bytes_wait_for_their_last_reader(%x: !matrix, %i: index) {
  tile.launch %i {
  ^bb0(%block: index):
    %a = tile.alloc : !buffer
    tile.copy_out %a to %x[%i, %i] : !buffer to !matrix
    %b = tile.alloc : !buffer
    tile.copy %x[%i, %i] to %b : !matrix to !buffer
  }
  return
}

// CHECK-LABEL: @a_write_waits_for_the_previous_iteration
// CHECK: scf.for
// CHECK-NEXT: tile.alloc
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.copy
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.copy_out
func.func @a_write_waits_for_the_previous_iteration(%x: !matrix, %i: index) {
  tile.launch %i {
  ^bb0(%block: index):
    scf.for %k = %block to %i step %i {
      %a = tile.alloc : !buffer
      tile.copy %x[%k, %i] to %a : !matrix to !buffer
      tile.copy_out %a to %x[%i, %k] : !buffer to !matrix
    }
  }
  return
}

// CHECK-LABEL: @a_later_background_store_stays_in_flight
// CHECK: tile.barrier {pending_stores = 1 : i32}
// CHECK-NEXT: tile.copy
func.func @a_later_background_store_stays_in_flight(%x: !matrix, %i: index) {
  tile.launch %i {
  ^bb0(%block: index):
    %a = tile.alloc : !buffer
    %b = tile.alloc : !buffer
    tile.copy_out %a to %x[%i, %i] by tensor : !buffer to !matrix
    tile.copy_out %b to %x[%i, %i] by tensor : !buffer to !matrix
    tile.copy %x[%i, %i] to %a : !matrix to !buffer
  }
  return
}
