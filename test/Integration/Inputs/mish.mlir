// Mish, x * tanh(log(1 + exp(x))). The compiler has never heard of it.
!x = tensor<?x256xbf16>
!w = tensor<3x128x256xbf16>
!sums = tensor<?x128xf32>

func.func @mish(%x: !x, %w: !w, %ends: tensor<3xi32>) -> tensor<?x128xbf16> {
  %sums = tile.grouped_gemm %x, %w, %ends {transpose_b} : (!x, !w, tensor<3xi32>) -> !sums
  %exp = math.exp %sums : !sums
  %softplus = math.log1p %exp : !sums
  %gate = math.tanh %softplus : !sums
  %mish = arith.mulf %sums, %gate : !sums
  %y = tile.epilogue_shuffle %mish : !sums to tensor<?x128xbf16>
  return %y : tensor<?x128xbf16>
}
