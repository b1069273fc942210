// The expert layer of Qwen3-30B-A3B in four kernels: routing, two products and a combine. Neither
// the gathered input nor gate and up reach memory.
!tokens = tensor<?x2048xbf16>
!gate_up = tensor<128x1536x2048xbf16>
!down = tensor<128x2048x768xbf16>
!ends = tensor<128xi32>

func.func @moe(%x: !tokens, %ids: tensor<?x8xi64>, %weights: tensor<?x8xf32>, %gate_up: !gate_up, %down: !down) -> !tokens {
  %rows, %ends, %positions, %slots = tile.route %ids : tensor<?x8xi64> -> tensor<?xi32>, !ends, tensor<?x8xi32>, tensor<?xi32>
  %c0 = arith.constant 0 : index
  %m = tensor.dim %rows, %c0 : tensor<?xi32>

  %sorted = tile.gather_rows %x, %rows : (!tokens, tensor<?xi32>) -> !tokens
  %pre = tile.grouped_gemm %sorted, %gate_up, %ends {transpose_b} : (!tokens, !gate_up, !ends) -> tensor<?x1536xf32>
  %gate = tensor.extract_slice %pre[0, 0] [%m, 768] [1, 1] : tensor<?x1536xf32> to tensor<?x768xf32>
  %up = tensor.extract_slice %pre[0, 768] [%m, 768] [1, 1] : tensor<?x1536xf32> to tensor<?x768xf32>
  %act = tile.silu %gate : tensor<?x768xf32>
  %gated = arith.mulf %act, %up : tensor<?x768xf32>
  %hidden = tile.epilogue_shuffle %gated : tensor<?x768xf32> to tensor<?x768xbf16>

  %acc = tile.grouped_gemm %hidden, %down, %ends {transpose_b} : (tensor<?x768xbf16>, !down, !ends) -> tensor<?x2048xf32>
  %outputs = tile.epilogue_shuffle %acc : tensor<?x2048xf32> to !tokens

  %sum = tile.combine %outputs, %positions, %weights : (!tokens, tensor<?x8xi32>, tensor<?x8xf32>) -> tensor<?x2048xf32>
  %y = arith.truncf %sum : tensor<?x2048xf32> to !tokens
  return %y : !tokens
}
