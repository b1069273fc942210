// Four experts, small enough to simulate in a moment. The three ops become one kernel.
func.func @demo(%x: tensor<?x256xbf16>, %w: tensor<4x128x256xbf16>, %ends: tensor<4xi32>) -> tensor<?x128xbf16> {
  %acc = tile.grouped_gemm %x, %w, %ends {transpose_b} : (tensor<?x256xbf16>, tensor<4x128x256xbf16>, tensor<4xi32>) -> tensor<?x128xf32>
  %act = tile.silu %acc : tensor<?x128xf32>
  %out = tile.epilogue_shuffle %act : tensor<?x128xf32> to tensor<?x128xbf16>
  return %out : tensor<?x128xbf16>
}
