func.func @product(%x: tensor<64x?xbf16>, %y: tensor<?x64xbf16>, %ends: tensor<2xi32>) -> tensor<2x64x64xf32> {
  %z = tile.ragged_k_gemm %x, %y, %ends : (tensor<64x?xbf16>, tensor<?x64xbf16>, tensor<2xi32>) -> tensor<2x64x64xf32>
  return %z : tensor<2x64x64xf32>
}
