// Tests replace the depth and the element type.
!x = tensor<?xDEPTHxELEMENT>
!w = tensor<2xDEPTHx64xELEMENT>
!y = tensor<?x64xf32>

func.func @product(%x: !x, %w: !w, %ends: tensor<2xi32>) -> !y {
  %y = tile.grouped_gemm %x, %w, %ends : (!x, !w, tensor<2xi32>) -> !y
  return %y : !y
}
