// A workgroup program that no pass produces: relu(x * up) * down in one kernel. Each block takes 64
// rows, and the hidden values go from the first product to the second through shared memory. The
// passes add the layouts, the masks, the ring and the barriers, for any target.
!sums = !tile.fragment<64x64xf32>
!buffer = !tile.shared<64x64xf16>

func.func @mlp(%x: memref<?x64xf16>, %up: memref<64x256xf16>, %down: memref<256x64xf16>,
               %y: memref<?x64xf32> {bufferize.result}) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %rows = memref.dim %x, %c0 : memref<?x64xf16>
  tile.result_shape %y[%rows] : memref<?x64xf32>
  %blocks = arith.ceildivui %rows, %c64 : index

  tile.launch %blocks attributes {schedule = #tile.schedule<stages = 2>} {
  ^bb0(%block: index):
    %row = arith.muli %block, %c64 : index
    %tokens = tile.alloc : !buffer
    tile.copy %x[%row, %c0] to %tokens : memref<?x64xf16> to !buffer

    %zero = arith.constant 0.0 : f32
    %zeros = tile.splat %zero : !sums
    %total = scf.for %unit = %c0 to %c256 step %c64 iter_args(%sums = %zeros) -> !sums {
      %first = tile.alloc : !buffer
      %second = tile.alloc : !buffer
      tile.copy %up[%c0, %unit] to %first : memref<64x256xf16> to !buffer
      tile.copy %down[%unit, %c0] to %second : memref<256x64xf16> to !buffer

      %hidden = tile.mma %tokens, %first, %zeros : !buffer, !buffer, !sums
      %active = tile.map %hidden : (!sums) -> !tile.fragment<64x64xf16> {
      ^bb0(%value: f32):
        %floor = arith.constant 0.0 : f32
        %relu = arith.maximumf %value, %floor : f32
        %rounded = arith.truncf %relu : f32 to f16
        tile.yield %rounded : f16
      }
      %between = tile.alloc : !buffer
      tile.write %active to %between : !tile.fragment<64x64xf16> to !buffer
      %next = tile.mma %between, %second, %sums : !buffer, !buffer, !sums
      scf.yield %next : !sums
    }
    tile.store %total to %y[%row, %c0] : !sums to memref<?x64xf32>
  }
  return
}
