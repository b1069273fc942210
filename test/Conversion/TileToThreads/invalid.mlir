// The rules that a hand-written program must keep to be lowered.
// RUN: tile-opt %s --split-input-file --verify-diagnostics \
// RUN:   --tile-select-schedule --tile-allocate-shared --convert-tile-to-nvgpu

func.func @other_vendor(%i: index) attributes {tile.target = "gfx942"} {
  // expected-error @+1 {{is scheduled for gfx942, which the other vendor's conversion lowers}}
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
  }
  return
}

// -----

func.func @too_many_threads(%i: index) attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{expected at most 1024 threads, found 2048}}
  tile.launch %i attributes {schedule = #tile.schedule<warps = [8, 8]>} {
  ^bb0(%block: index):
  }
  return
}

// -----

func.func @unknown_op(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    // expected-error @+1 {{cannot be lowered inside a 'tile.launch'}}
    %id = gpu.thread_id x
  }
  return
}

// -----

func.func @float_from_the_host(%i: index, %scale: f32) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    // expected-error @+1 {{expected the host's memrefs, indices and constants, found 'f32'}}
    %twice = arith.addf %scale, %scale : f32
  }
  return
}

// -----

func.func @dynamic_dim(%i: index, %x: memref<?x?xf32>) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    // expected-error @+1 {{expected a constant dimension of the memref}}
    %size = memref.dim %x, %i : memref<?x?xf32>
  }
  return
}

// -----

!row = !tile.fragment<1x32xf32, #tile.registers<register = [], lane = [32: column 1], warp = []>>
func.func @layout_for_another_crew(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [2, 2]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    // expected-error @+1 {{expected a layout for 4 warps of 32 lanes}}
    %f = tile.splat %zero : !row
  }
  return
}

// -----

!huge = !tile.fragment<2048x32xf32, #tile.registers<register = [2048: row 1], lane = [32: column 1], warp = []>>
func.func @too_many_registers(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    // expected-error @+1 {{expected at most 1024 elements for each thread}}
    %f = tile.splat %zero : !huge
  }
  return
}

// -----

!spread = !tile.fragment<1x32xf32, #tile.registers<register = [], lane = [32: column 1], warp = []>>
!whole = !tile.fragment<1x32xf32, #tile.registers<register = [32: column 1], lane = [32: same], warp = []>>
func.func @map_between_layouts(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    %f = tile.splat %zero : !spread
    // expected-error @+1 {{expected one layout throughout}}
    %g = tile.map %f : (!spread) -> !whole {
    ^bb0(%x: f32):
      tile.yield %x : f32
    }
  }
  return
}

// -----

!row = !tile.fragment<1x32xf32, #tile.registers<register = [], lane = [32: column 1], warp = []>>
!column = !tile.fragment<32x32xf32, #tile.registers<register = [32: column 1], lane = [32: row 1], warp = []>>
func.func @band_in_other_lanes(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    %f = tile.splat %zero : !column
    // expected-error @+1 {{expected the layout of a band of its source}}
    %g = tile.slice %f from 0 : !column to !row
  }
  return
}

// -----

func.func @teams_of_one_warp(%i: index) attributes {tile.target = "sm_90a"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 4]>} {
  ^bb0(%block: index):
    // expected-error @+1 {{expected teams that are warpgroups, found 4 among 4 warps}}
    tile.barrier {teams = 4 : i32}
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major>>
func.func @signals_without_hardware(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    // expected-error @+1 {{is signalled, so it needs barriers in hardware}}
    %ring = tile.ring {signalled} : !tile.ring<2 of !buffer>
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major>>
func.func @roles_share_a_plain_ring(%i: index) attributes {tile.target = "sm_90a"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 4], producers = 1>} {
  ^bb0(%block: index):
    // expected-error @+1 {{expected to be signalled, since roles share it}}
    %ring = tile.ring : !tile.ring<2 of !buffer>
    tile.roles consumers {
      tile.barrier
    } producers {
      tile.barrier
    }
  }
  return
}

// -----

func.func @roles_without_producers(%i: index) attributes {tile.target = "sm_90a"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    // expected-error @+1 {{expected 'producers' in the schedule}}
    tile.roles consumers {
      tile.barrier
    } producers {
      tile.barrier
    }
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major>>
!sums = !tile.fragment<64x64xf32, #tile.registers<register = [64: column 1, 2: row 32], lane = [32: row 1], warp = []>>
func.func @accumulator_of_another_layout(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    %a = tile.alloc : !buffer
    %zeros = tile.splat %zero : !sums
    // expected-error @+1 {{does not fit 'mma_sync' on the schedule's warps}}
    %sums = tile.mma %a, %a, %zeros : !buffer, !buffer, !sums
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major>>
!sums = !tile.fragment<64x64xf32, #tile.registers<register = [2: row 1, 2: column 8, 8: row 8], lane = [4: row 2, 8: column 1], warp = [4: column 16]>>
func.func @wgmma_without_swizzle(%i: index) attributes {tile.target = "sm_90a"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 4]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    %a = tile.alloc : !buffer
    %zeros = tile.splat %zero : !sums
    // expected-error @+1 {{expected a layout that 'wgmma' can address}}
    %sums = tile.mma %a, %a, %zeros : !buffer, !buffer, !sums
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major panel 64 swizzle [16, 32, 64]>>
func.func @no_tensor_engine(%i: index, %x: memref<64x64xf16>) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %a = tile.alloc : !buffer
    // expected-error @+1 {{expected, for the tensor engine, a chip that has one}}
    tile.copy_out %a to %x[%i, %i] by tensor : !buffer to memref<64x64xf16>
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major panel 64 swizzle [16, 32, 64]>>
func.func @tensor_engine_cannot_mask(%i: index, %x: memref<64x64xf16>) attributes {tile.target = "sm_90a"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %c0 = arith.constant 0 : index
    %ring = tile.ring {signalled} : !tile.ring<2 of !buffer>
    %slot = tile.acquire %ring : !tile.ring<2 of !buffer>
    // expected-error @+1 {{no end but that of loose rows}}
    tile.copy %x[%c0, %c0] row_end %i to %slot by tensor : memref<64x64xf16> to !buffer
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major>>
func.func @async_copy_of_two_bytes(%i: index, %x: memref<64x63xf16>) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %c0 = arith.constant 0 : index
    %ring = tile.ring : !tile.ring<2 of !buffer>
    %slot = tile.acquire %ring : !tile.ring<2 of !buffer>
    // expected-error @+1 {{cannot use the async engine of sm_80}}
    tile.copy %x[%c0, %c0] to %slot by async : memref<64x63xf16> to !buffer
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major>>
func.func @conditional_async_copy(%i: index, %x: memref<64x64xf16>) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %ring = tile.ring : !tile.ring<2 of !buffer>
    %slot = tile.acquire %ring : !tile.ring<2 of !buffer>
    %wanted = arith.cmpi eq, %block, %i : index
    scf.if %wanted {
      // expected-error @+1 {{expected to be in the block that acquires its slot}}
      tile.copy %x[%i, %i] to %slot by async : memref<64x64xf16> to !buffer
    }
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major>>
func.func @commit_without_acquire(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %ring = tile.ring : !tile.ring<2 of !buffer>
    // expected-error @+1 {{expected the latest 'tile.acquire' to be of its ring and in its block}}
    tile.commit %ring : !tile.ring<2 of !buffer>
  }
  return
}

// -----

func.func @turn_without_roles(%i: index) attributes {tile.target = "sm_90a"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %ring = tile.ring : !tile.ring<2 of !tile.shared<16x16xf16, #tile.banks<row_major>>>
    // expected-error @+1 {{expected roles, and two 'turns' in the schedule}}
    tile.pass_turn %ring : !tile.ring<2 of !tile.shared<16x16xf16, #tile.banks<row_major>>>
  }
  return
}

// -----

func.func @order_without_queue(%i: index) attributes {tile.target = "sm_90a"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    // expected-error @+1 {{expected a queue in the schedule, and to be in the producers' tiles}}
    tile.order_tile
  }
  return
}

// -----

!wide = !tile.fragment<1x64xf32, #tile.registers<register = [], lane = [32: column 1], warp = [2: column 32]>>
func.func @row_across_warps(%i: index) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 2]>} {
  ^bb0(%block: index):
    %zero = arith.constant 0.0 : f32
    %f = tile.splat %zero : !wide
    // expected-error @+1 {{expected each row to lie within one warp}}
    %peak = tile.row_peak %f columns %i : !wide
  }
  return
}

// -----

!buffer = !tile.shared<64x64xf16, #tile.banks<row_major>>
func.func @chosen_buffer(%i: index, %x: memref<64x64xf16>) attributes {tile.target = "sm_80"} {
  tile.launch %i attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %a = tile.alloc : !buffer
    %b = tile.alloc : !buffer
    %first = arith.cmpi eq, %block, %i : index
    %either = arith.select %first, %a, %b : !buffer
    // expected-error @+1 {{to come straight from the op that makes it}}
    tile.copy %x[%i, %i] to %either : memref<64x64xf16> to !buffer
  }
  return
}
