// RUN: tile-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected 3 entries in 'tile', found 2}}
func.func private @too_few_entries() attributes {a = #tile.schedule<tile = [64, 64]>}

// -----

// expected-error @+1 {{expected the entries of 'warps' to be from 1 to 8192, found 0}}
func.func private @no_warps() attributes {a = #tile.schedule<warps = [0, 4]>}

// -----

// expected-error @+1 {{expected counts of at most 8192, found 100000}}
func.func private @huge_count() attributes {a = #tile.schedule<stages = 100000>}

// -----

// expected-error @+1 {{expected 'row', 'column' or 'same', found depth}}
func.func private @unknown_direction() attributes {a = #tile.registers<register = [2: depth 1], lane = [], warp = []>}

// -----

// expected-error @+1 {{expected sizes and steps of at most 8192}}
func.func private @huge_digits() attributes {a = #tile.registers<register = [8192: row 1, 2: column 1], lane = [], warp = []>}

// -----

// expected-error @+1 {{expected 'row_major' or 'column_major'}}
func.func private @no_order() attributes {a = #tile.banks<swizzle [16]>}

// -----

// expected-error @+1 {{expected a tile of 1 to 1048576 elements}}
func.func private @empty_tile(!tile.fragment<0x8xf32>)

// -----

// expected-error @+1 {{expected a tile of 1 to 1048576 elements}}
func.func private @huge_tile(!tile.shared<4294967297x1xf32>)

// -----

// expected-error @+1 {{expected a float or an integer of whole bytes, found 'i4'}}
func.func private @part_of_a_byte(!tile.shared<8x8xi4>)

// -----

// expected-error @+1 {{expected a layout that covers each of 4x1 elements once}}
func.func private @layout_with_a_gap(!tile.fragment<4x1xf32, #tile.registers<register = [2: row 1, 2: row 4], lane = [], warp = []>>)

// -----

// expected-error @+1 {{an aligned place of its own}}
func.func private @swizzle_splits_elements(!tile.shared<8x32xf32, #tile.banks<row_major swizzle [2]>>)

// -----

// expected-error @+1 {{an aligned place of its own}}
func.func private @swizzle_is_no_permutation(!tile.shared<8x32xf32, #tile.banks<row_major swizzle [128]>>)

// -----

// expected-error @+1 {{an aligned place of its own}}
func.func private @ragged_panels(!tile.shared<8x32xf32, #tile.banks<row_major panel 24>>)

// -----

// expected-error @+1 {{an aligned place of its own}}
func.func private @padding_every_zero(!tile.shared<8x32xf32, #tile.banks<row_major pad 4 every 0>>)

// -----

// expected-error @+1 {{expected 1 to 64 slots, found 0}}
func.func private @no_slots(!tile.ring<0 of !tile.shared<8x8xf32>>)

// -----

// expected-error @+1 {{expected shared buffers, found}}
func.func private @ring_of_fragments(!tile.ring<2 of !tile.fragment<8x8xf32>>)

// -----

func.func @tensor_map_order(%x: memref<8x8xf32>) {
  // expected-error @+1 {{expected an order and a box for each of 2 dimensions}}
  %map = tile.tensor_map %x order [0, 0] box [8, 8] swizzle 32 : memref<8x8xf32> -> i64
  return
}

// -----

func.func @launch_without_block_number(%i: index) {
  // expected-error @+1 {{expected a body with 1 index arguments, found ('i32')}}
  tile.launch %i {
  ^bb0(%block: i32):
  }
  return
}

// -----

func.func @nested_launch(%i: index) {
  tile.launch %i {
  ^bb0(%outer: index):
    // expected-error @+1 {{expected to be on the host, found it inside another launch}}
    tile.launch %i {
    ^bb0(%inner: index):
    }
  }
  return
}

// -----

func.func @one_sided_tile(%ends: memref<4xi32>, %i: index) {
  // expected-error @+1 {{expected a tile of two positive sizes}}
  tile.for_tiles %ends, %i, %i tile [8] : memref<4xi32> {
  ^bb0(%g: index, %r: index, %e: index, %c: index):
  }
  return
}

// -----

func.func @tiles_on_the_host(%ends: memref<4xi32>, %i: index) {
  // expected-error @+1 {{expected to be inside a 'tile.launch'}}
  tile.for_tiles %ends, %i, %i tile [8, 8] : memref<4xi32> {
  ^bb0(%g: index, %r: index, %e: index, %c: index):
  }
  return
}

// -----

func.func @too_few_tile_arguments(%ends: memref<4xi32>, %i: index) {
  tile.launch %i {
  ^bb0(%block: index):
    // expected-error @+1 {{expected a body with 4 index arguments}}
    tile.for_tiles %ends, %i, %i tile [8, 8] : memref<4xi32> {
    ^bb0(%group: index):
    }
  }
  return
}

// -----

func.func @too_few_indices(%x: memref<8x8xf32>, %i: index) {
  // expected-error @+1 {{expected 2 indices, found 1}}
  %f = tile.load %x[%i] : memref<8x8xf32> to !tile.fragment<8x8xf32>
  return
}

// -----

func.func @other_element(%x: memref<8x8xf16>, %s: !tile.shared<8x8xf32>, %i: index) {
  // expected-error @+1 {{expected a tile of 'f16'}}
  tile.copy %x[%i, %i] to %s : memref<8x8xf16> to !tile.shared<8x8xf32>
  return
}

// -----

func.func @too_few_dims(%x: memref<8x8xf32>, %i: index) {
  // expected-error @+1 {{expected 2 entries in 'dims' and in 'in_bounds'}}
  %f = tile.load %x[%i, %i] {dims = array<i32: 0>} : memref<8x8xf32> to !tile.fragment<8x8xf32>
  return
}

// -----

func.func @diagonal(%x: memref<8x8xf32>, %s: !tile.shared<8x8xf32>, %i: index) {
  // expected-error @+1 {{expected 'dims' to name different dimensions}}
  tile.copy_out %s to %x[%i, %i] {dims = array<i32: 1, 1>} : !tile.shared<8x8xf32> to memref<8x8xf32>
  return
}

// -----

func.func @rows_stored_on_each_other(%x: memref<8x8xf32>, %s: !tile.shared<8x8xf32>, %i: index) {
  // expected-error @+1 {{expected a repeated dimension to have size 1}}
  tile.copy_out %s to %x[%i, %i] {dims = array<i32: -1, 1>} : !tile.shared<8x8xf32> to memref<8x8xf32>
  return
}

// -----

func.func @read_of_another_shape(%s: !tile.shared<8x8xf32>) {
  // expected-error @+1 {{expected a buffer of the result's shape and element type}}
  %f = tile.read %s : !tile.shared<8x8xf32> to !tile.fragment<8x4xf32>
  return
}

// -----

func.func @write_of_another_shape(%f: !tile.fragment<8x8xf32>, %s: !tile.shared<8x4xf32>) {
  // expected-error @+1 {{have same shape and element type}}
  tile.write %f to %s : !tile.fragment<8x8xf32> to !tile.shared<8x4xf32>
  return
}

// -----

func.func @gathered_store(%x: memref<8x8xf32>, %rows: memref<8xi32>, %f: !tile.fragment<8x8xf32>, %i: index) {
  // expected-error @+1 {{expected 'gather' only on a read}}
  tile.store %f to %x[%i, %i] gather(%rows : memref<8xi32>) : !tile.fragment<8x8xf32> to memref<8x8xf32>
  return
}

// -----

func.func @peak_of_halves(%f: !tile.fragment<8x8xf16>, %i: index) {
  // expected-error @+1 {{expected f32 elements}}
  %peak = tile.row_peak %f columns %i : !tile.fragment<8x8xf16>
  return
}

// -----

func.func @too_few_counters(%ids: memref<8x1xi32>, %out: memref<8xi32>, %i: index) {
  tile.launch %i {
  ^bb0(%block: index):
    %counters = tile.alloc : !tile.shared<2x8xi32>
    // expected-error @+1 {{2x(E + 1) i32 counters}}
    tile.sort_slots %ids, %out, %out, %ids, %out, %counters
        : memref<8x1xi32>, memref<8xi32>, memref<8xi32>, memref<8x1xi32>, memref<8xi32>, !tile.shared<2x8xi32>
  }
  return
}

// -----

func.func @depths_differ(%a: !tile.shared<8x4xf32>, %b: !tile.shared<8x8xf32>, %c: !tile.fragment<8x8xf32>) {
  // expected-error @+1 {{expected float operands of one type and depth}}
  %d = tile.mma %a, %b, %c : !tile.shared<8x4xf32>, !tile.shared<8x8xf32>, !tile.fragment<8x8xf32>
  return
}

// -----

func.func @half_accumulator(%a: !tile.shared<8x8xf32>, %c: !tile.fragment<8x8xf16>) {
  // expected-error @+1 {{expected an accumulator of 8x8xf32}}
  %d = tile.mma %a, %a, %c : !tile.shared<8x8xf32>, !tile.shared<8x8xf32>, !tile.fragment<8x8xf16>
  return
}

// -----

func.func @map_of_another_shape(%f: !tile.fragment<8x8xf32>) {
  // expected-error @+1 {{expected inputs of the result's shape}}
  %g = tile.map %f : (!tile.fragment<8x8xf32>) -> !tile.fragment<8x4xf32> {
  ^bb0(%x: f32):
    tile.yield %x : f32
  }
  return
}

// -----

func.func @map_takes_another_type(%f: !tile.fragment<8x8xf32>) {
  // expected-error @+1 {{expected a body that takes ('f32')}}
  %g = tile.map %f : (!tile.fragment<8x8xf32>) -> !tile.fragment<8x8xf32> {
  ^bb0(%x: f16):
    tile.yield %x : f16
  }
  return
}

// -----

func.func @map_yields_another_type(%f: !tile.fragment<8x8xf32>) {
  // expected-error @+1 {{expected a body that yields one 'f16'}}
  %g = tile.map %f : (!tile.fragment<8x8xf32>) -> !tile.fragment<8x8xf16> {
  ^bb0(%x: f32):
    tile.yield %x : f32
  }
  return
}

// -----

func.func @map_with_an_effect(%f: !tile.fragment<8x8xf32>) {
  %g = tile.map %f : (!tile.fragment<8x8xf32>) -> !tile.fragment<8x8xf32> {
  ^bb0(%x: f32):
    // expected-error @+1 {{is not a scalar 'arith', 'math' or 'tile.silu' op}}
    tile.barrier
    tile.yield %x : f32
  }
  return
}

// -----

func.func @unaligned_band(%f: !tile.fragment<8x8xf32>) {
  // expected-error @+1 {{expected an aligned band}}
  %g = tile.slice %f from 2 : !tile.fragment<8x8xf32> to !tile.fragment<4x8xf32>
  return
}

// -----

func.func @unzip_to_the_same_width(%f: !tile.fragment<8x8xf32>) {
  // expected-error @+1 {{expected the even or odd columns of '!tile.fragment<8x8xf32>'}}
  %g = tile.unzip %f from 1 : !tile.fragment<8x8xf32> to !tile.fragment<8x8xf32>
  return
}
