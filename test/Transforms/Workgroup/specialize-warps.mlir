// RUN: tile-opt %s --tile-select-schedule --tile-assign-layouts --tile-pad-shared \
// RUN:   --tile-pipeline-loops --tile-specialize-warps | FileCheck %s

!matrix = memref<64x512xf16>
!buffer = !tile.shared<64x64xf16>
!sums = !tile.fragment<64x64xf32>

// Three slots let the copies lead by two steps: a prologue, a steady loop, and a drain.
// CHECK-LABEL: @async_copies_run_ahead
// CHECK: scf.for {{.*}} to %c128
// CHECK-NEXT: tile.acquire
// CHECK-NEXT: tile.copy
// CHECK-NEXT: tile.commit
// CHECK-NEXT: }
// CHECK: scf.for %[[K:.*]] = {{.*}} to %c384
// CHECK-NEXT: tile.wait {{.*}} {ahead = 1 : i32}
// CHECK-NEXT: %[[LATER:.*]] = arith.addi %[[K]], %c128
// CHECK-NEXT: tile.acquire {{.*}} {behind, free}
// CHECK-NEXT: tile.copy %arg0[%c0, %[[LATER]]]
// CHECK-NEXT: tile.commit
// CHECK-NEXT: tile.mma
// CHECK: scf.for {{.*}} = %c384{{.*}} to %c512
// CHECK-NEXT: tile.wait
// CHECK-NEXT: tile.mma
func.func @async_copies_run_ahead(%x: !matrix, %y: memref<64x64xf32>, %count: index) attributes {tile.target = "sm_80"} {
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

// CHECK-LABEL: @loads_are_in_flight_during_the_product
// CHECK: tile.wait
// CHECK: %[[NEXT:.*]] = tile.load %arg0
// CHECK-NEXT: tile.mma
// CHECK-NEXT: tile.release
// CHECK-NEXT: %[[SLOT:.*]] = tile.acquire
// CHECK-NEXT: tile.write %[[NEXT]] to %[[SLOT]]
// CHECK-NEXT: tile.commit
func.func @loads_are_in_flight_during_the_product(%x: !matrix, %y: memref<64x64xf32>, %count: index) attributes {tile.target = "gfx942"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  tile.launch %count attributes {schedule = #tile.schedule<stages = 1>} {
  ^bb0(%block: index):
    %start = tile.load %y[%c0, %c0] : memref<64x64xf32> to !sums
    %total = scf.for %k = %c0 to %c512 step %c64 iter_args(%sums = %start) -> !sums {
      %a = tile.alloc : !buffer
      tile.copy %x[%c0, %k] to %a : !matrix to !buffer
      %next = tile.mma %a, %a, %sums : !buffer, !buffer, !sums
      scf.yield %next : !sums
    }
    tile.store %total to %y[%c0, %c0] : !sums to memref<64x64xf32>
  }
  return
}

// CHECK-LABEL: @a_long_loop_of_short_steps_goes_round_the_ring_at_once
// CHECK: tile.commit
// CHECK: scf.for {{.*}} step %c128
// CHECK-COUNT-2: tile.mma
// CHECK-NOT: tile.mma
// CHECK: scf.for {{.*}} step %c64
func.func @a_long_loop_of_short_steps_goes_round_the_ring_at_once(%x: memref<64x?xf16>, %y: memref<64x64xf32>, %depth: index) attributes {tile.target = "gfx942"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  tile.launch %c64 attributes {schedule = #tile.schedule<stages = 2>} {
  ^bb0(%block: index):
    %start = tile.load %y[%c0, %c0] : memref<64x64xf32> to !sums
    %total = scf.for %k = %c0 to %depth step %c64 iter_args(%sums = %start) -> !sums {
      %a = tile.alloc : !buffer
      tile.copy %x[%c0, %k] to %a : memref<64x?xf16> to !buffer
      %next = tile.mma %a, %a, %sums : !buffer, !buffer, !sums
      scf.yield %next : !sums
    }
    tile.store %total to %y[%c0, %c0] : !sums to memref<64x64xf32>
  }
  return
}

// CHECK-LABEL: @producers_get_the_copies_and_nothing_else
// CHECK: tile.roles consumers {
// CHECK: scf.for
// CHECK-NEXT: tile.wait
// CHECK-NEXT: tile.mma
// CHECK-NEXT: tile.release
// CHECK: } producers {
// CHECK-NEXT: scf.for
// CHECK-NEXT: tile.acquire
// CHECK-NEXT: tile.copy
// CHECK-NEXT: tile.commit
// CHECK-NEXT: }
// CHECK-NEXT: }
func.func @producers_get_the_copies_and_nothing_else(%x: !matrix, %y: memref<64x64xf32>, %count: index) attributes {tile.target = "sm_90a"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  tile.launch %count attributes {schedule = #tile.schedule<stages = 4, producers = 1>} {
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

// CHECK-LABEL: @a_product_from_zero_starts_afresh
// CHECK: scf.if
// CHECK-NEXT: %[[ANY:.*]] = ub.poison
// CHECK-NEXT: scf.for %[[K:.*]] = %c0 {{.*}} = %[[ANY]])
// CHECK-NEXT: %[[FIRST:.*]] = arith.cmpi eq, %[[K]], %c0
// CHECK: tile.mma {{.*}} afresh %[[FIRST]]
// CHECK: } else {
// CHECK-NEXT: tile.splat
func.func @a_product_from_zero_starts_afresh(%x: !matrix, %y: memref<64x64xf32>, %depth: index) attributes {tile.target = "sm_90a"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0.0 : f32
  tile.launch %c64 attributes {schedule = #tile.schedule<stages = 4, producers = 1>} {
  ^bb0(%block: index):
    %zeros = tile.splat %zero : !sums
    %total = scf.for %k = %c0 to %depth step %c64 iter_args(%sums = %zeros) -> !sums {
      %a = tile.alloc : !buffer
      tile.copy %x[%c0, %k] to %a by tensor : !matrix to !buffer
      %next = tile.mma %a, %a, %sums : !buffer, !buffer, !sums
      scf.yield %next : !sums
    }
    tile.store %total to %y[%c0, %c0] : !sums to memref<64x64xf32>
  }
  return
}

// CHECK-LABEL: @other_sums_from_zero_take_their_first_step_before_the_loop
// CHECK: scf.if
// CHECK-NEXT: tile.wait
// CHECK: %[[FIRST:.*]] = tile.map
// CHECK: scf.for {{.*}} = %c64{{.*}} = %[[FIRST]])
func.func @other_sums_from_zero_take_their_first_step_before_the_loop(%x: !matrix, %y: memref<64x64xf32>, %depth: index) attributes {tile.target = "sm_90a"} {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0.0 : f32
  tile.launch %c64 attributes {schedule = #tile.schedule<stages = 4, producers = 1>} {
  ^bb0(%block: index):
    %zeros = tile.splat %zero : !sums
    %total = scf.for %k = %c0 to %depth step %c64 iter_args(%sums = %zeros) -> !sums {
      %a = tile.alloc : !buffer
      tile.copy %x[%c0, %k] to %a by tensor : !matrix to !buffer
      %step = tile.mma %a, %a, %zeros : !buffer, !buffer, !sums
      %next = tile.map %sums, %step : (!sums, !sums) -> !sums {
      ^bb0(%sum: f32, %term: f32):
        %added = arith.addf %sum, %term : f32
        tile.yield %added : f32
      }
      scf.yield %next : !sums
    }
    tile.store %total to %y[%c0, %c0] : !sums to memref<64x64xf32>
  }
  return
}
