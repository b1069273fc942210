// The expert layer of gpt-oss-20b: [E, K, N] weights, biases, interleaved gate and up, and a
// clamped SwiGLU. It is the same four kernels as moe.mlir.
!tokens = tensor<?x2880xbf16>
!gate_up = tensor<32x2880x5760xbf16>
!down = tensor<32x2880x2880xbf16>
!ends = tensor<32xi32>
!wide = tensor<?x5760xf32>
!narrow = tensor<?x2880xf32>

func.func @moe_gpt_oss(%x: !tokens, %ids: tensor<?x4xi64>, %weights: tensor<?x4xbf16>,
                       %gate_up: !gate_up, %gate_up_bias: tensor<32x5760xbf16>,
                       %down: !down, %down_bias: tensor<32x2880xbf16>) -> !tokens {
  %rows, %ends, %positions, %slots = tile.route %ids : tensor<?x4xi64> -> tensor<?xi32>, !ends, tensor<?x4xi32>, tensor<?xi32>
  %c0 = arith.constant 0 : index
  %m = tensor.dim %rows, %c0 : tensor<?xi32>

  %sorted = tile.gather_rows %x, %rows : (!tokens, tensor<?xi32>) -> !tokens
  %acc1 = tile.grouped_gemm %sorted, %gate_up, %ends : (!tokens, !gate_up, !ends) -> !wide
  %bias1 = tile.expand_groups %gate_up_bias, %ends rows %m : tensor<32x5760xbf16>, !ends -> tensor<?x5760xbf16>
  %wide_bias1 = arith.extf %bias1 : tensor<?x5760xbf16> to !wide
  %pre = arith.addf %acc1, %wide_bias1 : !wide
  %gate = tensor.extract_slice %pre[0, 0] [%m, 2880] [1, 2] : !wide to !narrow
  %up = tensor.extract_slice %pre[0, 1] [%m, 2880] [1, 2] : !wide to !narrow
  %empty = tensor.empty(%m) : !tokens
  %hidden = linalg.map ins(%gate, %up : !narrow, !narrow) outs(%empty : !tokens) (%g: f32, %u: f32, %unused: bf16) {
    %one = arith.constant 1.0 : f32
    %alpha = arith.constant 1.702 : f32
    %inverse_alpha = arith.constant 0.58754406 : f32
    %high = arith.constant 7.0 : f32
    %low = arith.constant -7.0 : f32
    %clamped_gate = arith.minimumf %g, %high : f32
    %below = arith.minimumf %u, %high : f32
    %clamped_up = arith.maximumf %below, %low : f32
    // g * sigmoid(alpha * g) = silu(alpha * g) / alpha
    %scaled = arith.mulf %clamped_gate, %alpha : f32
    %silu = tile.silu %scaled : f32
    %act = arith.mulf %silu, %inverse_alpha : f32
    %shifted = arith.addf %clamped_up, %one : f32
    %gated = arith.mulf %act, %shifted : f32
    %rounded = arith.truncf %gated : f32 to bf16
    linalg.yield %rounded : bf16
  }

  %acc2 = tile.grouped_gemm %hidden, %down, %ends : (!tokens, !down, !ends) -> !narrow
  %bias2 = tile.expand_groups %down_bias, %ends rows %m : tensor<32x2880xbf16>, !ends -> !tokens
  %wide_bias2 = arith.extf %bias2 : !tokens to !narrow
  %biased = arith.addf %acc2, %wide_bias2 : !narrow
  %outputs = tile.epilogue_shuffle %biased : !narrow to !tokens

  %sum = tile.combine %outputs, %positions, %weights : (!tokens, tensor<?x4xi32>, tensor<?x4xbf16>) -> !narrow
  %y = arith.truncf %sum : !narrow to !tokens
  return %y : !tokens
}
