// RUN: tile-opt %s --tile-select-schedule --tile-assign-layouts --mlir-print-local-scope | FileCheck %s

!matrix = memref<32x32xf32>
!sums = !tile.fragment<32x32xf32>
!operand = !tile.shared<32x32xf16>

// CHECK-LABEL: @neighbouring_lanes_move_neighbouring_vectors
// CHECK: tile.load {{.*}} #tile.registers<register = [4: column 1, 2: row 16], lane = [8: column 4, 4: row 1], warp = [4: row 4]>
// CHECK-NEXT: tile.store
func.func @neighbouring_lanes_move_neighbouring_vectors(%x: !matrix, %y: !matrix, %blocks: index) attributes {tile.target = "sm_80"} {
  %c0 = arith.constant 0 : index
  tile.launch %blocks {
  ^bb0(%block: index):
    %tile = tile.load %x[%c0, %c0] : !matrix to !sums
    tile.store %tile to %y[%c0, %c0] : !sums to !matrix
  }
  return
}

// CHECK-LABEL: @a_transpose_gets_one_shuffle
// CHECK: tile.load {{.*}} #tile.registers<register = [4: column 1
// CHECK-NEXT: tile.shuffle {{.*}} to !tile.fragment<32x32xf32, #tile.registers<register = [4: row 1
// CHECK-NEXT: tile.store
func.func @a_transpose_gets_one_shuffle(%x: !matrix, %y: !matrix, %blocks: index) attributes {tile.target = "sm_80"} {
  %c0 = arith.constant 0 : index
  tile.launch %blocks {
  ^bb0(%block: index):
    %tile = tile.load %x[%c0, %c0] : !matrix to !sums
    tile.store %tile to %y[%c0, %c0] {dims = array<i32: 1, 0>} : !sums to !matrix
  }
  return
}

// CHECK-LABEL: @the_instruction_fixes_what_reaches_it
// CHECK: tile.load {{.*}} to [[MMA:!tile.fragment<32x32xf32, #tile.registers<register = \[2: column 1, 2: row 8, 2: column 8\], lane = \[4: column 2, 8: row 1\].*]]
// CHECK-NEXT: tile.mma {{.*}}, [[MMA]]
// CHECK-NEXT: tile.shuffle {{.*}} to !tile.fragment<32x32xf32, #tile.registers<register = [4: column 1
// CHECK-NEXT: tile.store
func.func @the_instruction_fixes_what_reaches_it(%y: !matrix, %blocks: index) attributes {tile.target = "sm_80"} {
  %c0 = arith.constant 0 : index
  tile.launch %blocks {
  ^bb0(%block: index):
    %a = tile.alloc : !operand
    %before = tile.load %y[%c0, %c0] : !matrix to !sums
    %after = tile.mma %a, %a, %before : !operand, !operand, !sums
    tile.store %after to %y[%c0, %c0] : !sums to !matrix
  }
  return
}

// An MFMA gives each lane four rows. With its operands exchanged, it gives four columns.
// CHECK-LABEL: @mfma_runs_follow_the_output
// CHECK: tile.mma {{.*}} #tile.registers<register = [4: column 1], lane = [16: row 1, 4: column 4]
func.func @mfma_runs_follow_the_output(%y: !matrix, %blocks: index) attributes {tile.target = "gfx942"} {
  %c0 = arith.constant 0 : index
  tile.launch %blocks {
  ^bb0(%block: index):
    %a = tile.alloc : !operand
    %before = tile.load %y[%c0, %c0] : !matrix to !sums
    %after = tile.mma %a, %a, %before : !operand, !operand, !sums
    tile.store %after to %y[%c0, %c0] : !sums to !matrix
  }
  return
}
