// RUN: tile-opt %s --tile-select-schedule --tile-assign-layouts --tile-pad-shared \
// RUN:   --tile-allocate-shared --convert-tile-to-nvgpu | FileCheck %s

!buffer = !tile.shared<16x16xf16>
!sums = !tile.fragment<16x16xf32>

// An instruction that cannot ignore its accumulator is given zeros instead.
// CHECK: %[[FIRST:.*]] = arith.cmpi eq
// CHECK-COUNT-8: arith.select %[[FIRST]], {{.*}} : f32
// CHECK: nvgpu.mma.sync
func.func @afresh(%x: memref<16x16xf16>, %y: memref<16x16xf32>, %count: index) attributes {tile.target = "sm_80"} {
  %c0 = arith.constant 0 : index
  tile.launch %count attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %first = arith.cmpi eq, %block, %c0 : index
    %old = tile.load %y[%c0, %c0] : memref<16x16xf32> to !sums
    %a = tile.alloc : !buffer
    tile.copy %x[%c0, %c0] to %a : memref<16x16xf16> to !buffer
    %new = tile.mma %a, %a, %old afresh %first : !buffer, !buffer, !sums
    tile.store %new to %y[%c0, %c0] : !sums to memref<16x16xf32>
  }
  return
}
