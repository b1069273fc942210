!x = tensor<?x1536xf8E4M3FN>
!w = tensor<2x128x1536xf8E4M3FN>
!x_scales = tensor<?x12xf32>
!w_scales = tensor<2x1x12xf32>

func.func @product(%x: !x, %w: !w, %ends: tensor<2xi32>, %xs: !x_scales, %ws: !w_scales) -> tensor<?x128xf32> {
  %y = tile.grouped_gemm %x, %w, %ends, %xs, %ws {transpose_b}
      : (!x, !w, tensor<2xi32>, !x_scales, !w_scales) -> tensor<?x128xf32>
  return %y : tensor<?x128xf32>
}
