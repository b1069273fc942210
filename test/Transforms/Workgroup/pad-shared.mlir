// RUN: tile-opt %s --tile-select-schedule --tile-assign-layouts --tile-pad-shared=remarks \
// RUN:   --verify-diagnostics --mlir-print-local-scope | FileCheck %s

!matrix = memref<64x64xf32>
!sums = !tile.fragment<64x64xf32>
!operand = !tile.shared<64x64xf16>

// CHECK-LABEL: @a_shuffle_goes_through_a_swizzled_buffer
// CHECK: %[[BUFFER:.*]] = tile.alloc : !tile.shared<64x64xf32, #tile.banks<row_major swizzle
// CHECK-NEXT: tile.write {{.*}} to %[[BUFFER]]
// CHECK-NEXT: tile.read %[[BUFFER]]
func.func @a_shuffle_goes_through_a_swizzled_buffer(%x: !matrix, %blocks: index) attributes {tile.target = "sm_80"} {
  %c0 = arith.constant 0 : index
  tile.launch %blocks {
  ^bb0(%block: index):
    // expected-remark @+1 {{: 0 conflicts in 256 cycles}}
    %tile = tile.load %x[%c0, %c0] : !matrix to !sums
    %same = tile.map %tile : (!sums) -> !sums {
    ^bb0(%value: f32):
      tile.yield %value : f32
    }
    tile.store %same to %x[%c0, %c0] {dims = array<i32: 1, 0>} : !sums to !matrix
  }
  return
}

// CHECK-LABEL: @composable_kernel_pads_a_word_on_64_banks
// CHECK: tile.alloc : !tile.shared<64x64xf32, #tile.banks<column_major pad 4 every 256>>
// CHECK: tile.copy_out
func.func @composable_kernel_pads_a_word_on_64_banks(%x: !matrix, %blocks: index) attributes {tile.target = "gfx950"} {
  %c0 = arith.constant 0 : index
  tile.launch %blocks attributes {schedule = #tile.schedule<shuffle = ck>} {
  ^bb0(%block: index):
    // expected-remark @+1 {{conflicts in}}
    %tile = tile.load %x[%c0, %c0] : !matrix to !sums
    tile.store %tile to %x[%c0, %c0] {dims = array<i32: 1, 0>} : !sums to !matrix
  }
  return
}

// CHECK-LABEL: @a_given_layout_is_kept_and_counted
// CHECK: tile.alloc : !tile.shared<32x32xf32, #tile.banks<row_major>>
!column = !tile.fragment<32x32xf32, #tile.registers<register = [32: column 1], lane = [32: row 1], warp = []>>
!plain = !tile.shared<32x32xf32, #tile.banks<row_major>>
func.func @a_given_layout_is_kept_and_counted(%blocks: index) attributes {tile.target = "sm_80"} {
  tile.launch %blocks attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    // All eight lanes of each phase want the same four banks.
    // expected-remark @+1 {{224 conflicts in 256 cycles of 8 instructions}}
    %buffer = tile.alloc : !plain
    %tile = tile.read %buffer : !plain to !column
  }
  return
}

// CHECK-LABEL: @wgmma_gets_the_swizzle_of_the_hardware
// CHECK: tile.alloc : !tile.shared<64x64xf16, #tile.banks<row_major panel 64 swizzle [16, 32, 64]>>
func.func @wgmma_gets_the_swizzle_of_the_hardware(%blocks: index) attributes {tile.target = "sm_90a"} {
  %zero = arith.constant 0.0 : f32
  tile.launch %blocks {
  ^bb0(%block: index):
    // expected-remark @+1 {{: 0 conflicts}}
    %a = tile.alloc : !operand
    %zeros = tile.splat %zero : !sums
    %sums = tile.mma %a, %a, %zeros : !operand, !operand, !sums
  }
  return
}

// CHECK-LABEL: @operands_follow_the_depth_without_transposed_reads
// CHECK: tile.alloc : !tile.shared<64x64xf16, #tile.banks<row_major swizzle
// CHECK: tile.alloc : !tile.shared<64x64xf16, #tile.banks<column_major swizzle
func.func @operands_follow_the_depth_without_transposed_reads(%x: memref<64x64xf16>, %blocks: index) attributes {tile.target = "gfx942"} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  tile.launch %blocks attributes {schedule = #tile.schedule<k_pack = 2>} {
  ^bb0(%block: index):
    // expected-remark @+1 {{: 0 conflicts}}
    %a = tile.alloc : !operand
    // expected-remark @+1 {{: 0 conflicts}}
    %b = tile.alloc : !operand
    tile.copy %x[%c0, %c0] to %a : memref<64x64xf16> to !operand
    tile.copy %x[%c0, %c0] to %b : memref<64x64xf16> to !operand
    %zeros = tile.splat %zero : !sums
    %sums = tile.mma %a, %b, %zeros : !operand, !operand, !sums
  }
  return
}
