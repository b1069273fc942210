func.func @product(%x: tensor<2x200x64xf16>, %w: tensor<2x64x64xf16>) -> tensor<2x200x64xf32> {
  %y = tile.batch_gemm %x, %w : (tensor<2x200x64xf16>, tensor<2x64x64xf16>) -> tensor<2x200x64xf32>
  return %y : tensor<2x200x64xf32>
}
