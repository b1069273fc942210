// The layer of moe.mlir with biases, for training. It is still four kernels, and also returns what
// moe_backward.mlir needs: the routing, and gate and up before the activation.
!tokens = tensor<?x2048xbf16>
!gate_up = tensor<128x1536x2048xbf16>
!down = tensor<128x2048x768xbf16>
!ends = tensor<128xi32>
!pre = tensor<?x1536xbf16>
!hidden = tensor<?x768xbf16>

func.func @moe_forward(%x: !tokens, %ids: tensor<?x8xi64>, %weights: tensor<?x8xf32>,
                       %gate_up: !gate_up, %gate_up_bias: tensor<128x1536xbf16>,
                       %down: !down, %down_bias: tensor<128x2048xbf16>)
    -> (!tokens, !pre, tensor<?xi32>, !ends, tensor<?x8xi32>, tensor<?xi32>) {
  %rows, %ends, %positions, %slots = tile.route %ids : tensor<?x8xi64> -> tensor<?xi32>, !ends, tensor<?x8xi32>, tensor<?xi32>
  %c0 = arith.constant 0 : index
  %m = tensor.dim %rows, %c0 : tensor<?xi32>

  %sorted = tile.gather_rows %x, %rows : (!tokens, tensor<?xi32>) -> !tokens
  %acc1 = tile.grouped_gemm %sorted, %gate_up, %ends {transpose_b} : (!tokens, !gate_up, !ends) -> tensor<?x1536xf32>
  %bias1 = tile.expand_groups %gate_up_bias, %ends rows %m : tensor<128x1536xbf16>, !ends -> !pre
  %wide_bias1 = arith.extf %bias1 : !pre to tensor<?x1536xf32>
  %both = arith.addf %acc1, %wide_bias1 : tensor<?x1536xf32>
  %gate = tensor.extract_slice %both[0, 0] [%m, 768] [1, 1] : tensor<?x1536xf32> to tensor<?x768xf32>
  %up = tensor.extract_slice %both[0, 768] [%m, 768] [1, 1] : tensor<?x1536xf32> to tensor<?x768xf32>
  %act = tile.silu %gate : tensor<?x768xf32>
  %gated = arith.mulf %act, %up : tensor<?x768xf32>
  // Three outputs of one shape are one kernel, which writes two of them into the halves of %pre.
  %hidden = arith.truncf %gated : tensor<?x768xf32> to !hidden
  %saved_gate = arith.truncf %gate : tensor<?x768xf32> to !hidden
  %saved_up = arith.truncf %up : tensor<?x768xf32> to !hidden
  %pre = tensor.concat dim(1) %saved_gate, %saved_up : (!hidden, !hidden) -> !pre

  %acc2 = tile.grouped_gemm %hidden, %down, %ends {transpose_b} : (!hidden, !down, !ends) -> tensor<?x2048xf32>
  %bias2 = tile.expand_groups %down_bias, %ends rows %m : tensor<128x2048xbf16>, !ends -> !tokens
  %wide_bias2 = arith.extf %bias2 : !tokens to tensor<?x2048xf32>
  %biased = arith.addf %acc2, %wide_bias2 : tensor<?x2048xf32>
  %outputs = arith.truncf %biased : tensor<?x2048xf32> to !tokens

  %sum = tile.combine %outputs, %positions, %weights : (!tokens, tensor<?x8xi32>, tensor<?x8xf32>) -> tensor<?x2048xf32>
  %y = arith.truncf %sum : tensor<?x2048xf32> to !tokens
  return %y, %pre, %rows, %ends, %positions, %slots : !tokens, !pre, tensor<?xi32>, !ends, tensor<?x8xi32>, tensor<?xi32>
}
