// Hand-written programs that a pass must refuse.
// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-select-schedule --tile-assign-layouts \
// RUN:   --tile-pad-shared --tile-specialize-warps --tile-allocate-shared

func.func @unknown_target(%i: index) attributes {tile.target = "sm_70"} {
  // expected-error @+1 {{expected one of the targets}}
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
  }
  return
}

// -----

func.func @producers_on_ampere(%i: index) attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{sm_80 has neither producers nor clusters}}
  tile.launch %i attributes {schedule = #tile.schedule<producers = 1>} {
  ^bb0(%block: index):
  }
  return
}

// -----

!operand = !tile.shared<10x10xf16>
!sums = !tile.fragment<10x10xf32>
func.func @tile_for_no_instruction(%i: index) attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{no schedule fits sm_80: expected a tile that is a multiple of}}
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    %a = tile.alloc : !operand
    %zeros = tile.splat %zero : !sums
    %sums = tile.mma %a, %a, %zeros : !operand, !operand, !sums
  }
  return
}

// -----

!operand = !tile.shared<64x64xf16>
!sums = !tile.fragment<64x64xf32>
func.func @complete_schedule_for_other_tiles(%i: index) attributes {tile.target = "sm_90a"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1], mma = "wgmma", k_pack = 1, stages = 1, cluster = 1, blocks = 1, band = 1, buffers = 1>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    %a = tile.alloc : !operand
    %zeros = tile.splat %zero : !sums
    // expected-error @+1 {{does not fit 'wgmma' on the schedule's warps}}
    %sums = tile.mma %a, %a, %zeros : !operand, !operand, !sums
  }
  return
}

// -----

func.func @too_much_shared_memory(%i: index) attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{needs 262144 bytes of shared memory, and 166912 are available on sm_80}}
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %a = tile.alloc : !tile.shared<256x256xf32>
  }
  return
}

// -----

!spread = !tile.fragment<1x32xf32, #tile.registers<register = [], lane = [32: column 1], warp = []>>
!whole = !tile.fragment<1x32xf32, #tile.registers<register = [32: column 1], lane = [32: same], warp = []>>
func.func @two_layouts_meet(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    %f = tile.splat %zero : !spread
    // expected-error @+1 {{put a 'tile.shuffle' between}}
    %g = tile.map %f : (!spread) -> !whole {
    ^bb0(%x: f32):
      tile.yield %x : f32
    }
  }
  return
}

// -----

!column = !tile.fragment<32x32xf32, #tile.registers<register = [32: column 1], lane = [32: row 1], warp = []>>
func.func @band_in_other_lanes(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    %f = tile.splat %zero : !column
    // expected-error @+1 {{expected a band that each thread finds in its own registers}}
    %g = tile.slice %f from 0 : !column to !tile.fragment<8x32xf32>
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major panel 64 swizzle [16, 32, 64]>>
func.func @producers_with_a_plain_ring(%i: index) attributes {tile.target = "sm_90a"} {
  tile.launch %i attributes {schedule = #tile.schedule<producers = 1>} {
  ^bb0(%block: index):
    // expected-error @+1 {{expected a signalled ring that one loop fills by copies and reads}}
    %ring = tile.ring : !tile.ring<2 of !buffer>
  }
  return
}
