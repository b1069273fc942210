// The layer of moe.mlir on fp8 weights with 128 x 128 block scales. One more kernel quantizes the
// input, and the first product's epilogue quantizes for the second.
!tokens = tensor<?x2048xbf16>
!input = tensor<?x2048xf8E4M3FN>
!input_scale = tensor<?x16xf32>
!hidden = tensor<?x768xf8E4M3FN>
!hidden_scale = tensor<?x6xf32>
!gate_up = tensor<128x1536x2048xf8E4M3FN>
!gate_up_scale = tensor<128x12x16xf32>
!down = tensor<128x2048x768xf8E4M3FN>
!down_scale = tensor<128x16x6xf32>
!ends = tensor<128xi32>

func.func @moe_fp8(%x: !tokens, %ids: tensor<?x8xi64>, %weights: tensor<?x8xf32>,
                   %gate_up: !gate_up, %gate_up_scale: !gate_up_scale,
                   %down: !down, %down_scale: !down_scale) -> !tokens {
  %input, %input_scale = tile.quantize %x : !tokens -> !input, !input_scale
  %rows, %ends, %positions, %slots = tile.route %ids : tensor<?x8xi64> -> tensor<?xi32>, !ends, tensor<?x8xi32>, tensor<?xi32>
  %c0 = arith.constant 0 : index
  %m = tensor.dim %rows, %c0 : tensor<?xi32>

  %sorted = tile.gather_rows %input, %rows : (!input, tensor<?xi32>) -> !input
  %sorted_scale = tile.gather_rows %input_scale, %rows : (!input_scale, tensor<?xi32>) -> !input_scale
  %pre = tile.grouped_gemm %sorted, %gate_up, %ends, %sorted_scale, %gate_up_scale {transpose_b}
      : (!input, !gate_up, !ends, !input_scale, !gate_up_scale) -> tensor<?x1536xf32>
  %gate = tensor.extract_slice %pre[0, 0] [%m, 768] [1, 1] : tensor<?x1536xf32> to tensor<?x768xf32>
  %up = tensor.extract_slice %pre[0, 768] [%m, 768] [1, 1] : tensor<?x1536xf32> to tensor<?x768xf32>
  %act = tile.silu %gate : tensor<?x768xf32>
  %gated = arith.mulf %act, %up : tensor<?x768xf32>
  %hidden, %hidden_scale = tile.quantize %gated : tensor<?x768xf32> -> !hidden, !hidden_scale

  %acc = tile.grouped_gemm %hidden, %down, %ends, %hidden_scale, %down_scale {transpose_b}
      : (!hidden, !down, !ends, !hidden_scale, !down_scale) -> tensor<?x2048xf32>
  %outputs = tile.epilogue_shuffle %acc : tensor<?x2048xf32> to !tokens

  %sum = tile.combine %outputs, %positions, %weights : (!tokens, tensor<?x8xi32>, tensor<?x8xf32>) -> tensor<?x2048xf32>
  %y = arith.truncf %sum : tensor<?x2048xf32> to !tokens
  return %y : !tokens
}
