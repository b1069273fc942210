// The gradients of moe_forward.mlir. For a sorted row with routing weight w and hidden values h:
//
//   dh       = dy * down
//   d_weight = dh . h + dy . down_bias
//   d_gate   = w * dh * up * silu'(gate)
//   d_up     = w * dh * silu(gate)
//
// Every gather is part of a product, and every transpose is a view. A gradient that is left out of
// `return` costs nothing.
!tokens = tensor<?x2048xbf16>
!weights = tensor<?x8xf32>
!gate_up = tensor<128x1536x2048xbf16>
!gate_up_bias = tensor<128x1536xbf16>
!down = tensor<128x2048x768xbf16>
!down_bias = tensor<128x2048xbf16>
!ends = tensor<128xi32>
!pre = tensor<?x1536xbf16>
!hidden = tensor<?x768xbf16>
!column = tensor<?x1xf32>
!row = tensor<1x?xbf16>
#each = affine_map<(m, n) -> (m, n)>
#by_row = affine_map<(m, n) -> (m, 0)>

func.func @moe_backward(%dy: !tokens, %x: !tokens, %weights: !weights, %gate_up: !gate_up, %down: !down,
                        %down_bias: !down_bias, %pre: !pre, %rows: tensor<?xi32>, %ends: !ends,
                        %positions: tensor<?x8xi32>, %slots: tensor<?xi32>)
    -> (!tokens, !weights, !gate_up, !gate_up_bias, !down, !down_bias) {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %rows, %c0 : tensor<?xi32>
  %tokens = tensor.dim %x, %c0 : !tokens
  %one = arith.constant 1.0 : bf16
  %sorted_dy = tile.gather_rows %dy, %rows : (!tokens, tensor<?xi32>) -> !tokens
  %sorted_x = tile.gather_rows %x, %rows : (!tokens, tensor<?xi32>) -> !tokens
  %flat_weights = tensor.collapse_shape %weights [[0, 1]] : !weights into tensor<?xf32>
  %weight_column = tensor.expand_shape %flat_weights [[0, 1]] output_shape [%m, 1] : tensor<?xf32> into !column
  %sorted_weights = tile.gather_rows %weight_column, %slots : (!column, tensor<?xi32>) -> !column

  // The derivative of SwiGLU is an epilogue with four outputs.
  %dh = tile.grouped_gemm %sorted_dy, %down, %ends : (!tokens, !down, !ends) -> tensor<?x768xf32>
  %gate = tensor.extract_slice %pre[0, 0] [%m, 768] [1, 1] : !pre to !hidden
  %up = tensor.extract_slice %pre[0, 768] [%m, 768] [1, 1] : !pre to !hidden
  %empty = tensor.empty(%m) : !hidden
  %d_gate, %d_up, %weighted_h, %terms = linalg.generic {
      indexing_maps = [#each, #each, #each, #by_row, #each, #each, #each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%dh, %gate, %up, %sorted_weights : tensor<?x768xf32>, !hidden, !hidden, !column)
      outs(%empty, %empty, %empty, %empty : !hidden, !hidden, !hidden, !hidden) {
  ^bb0(%d: f32, %narrow_g: bf16, %narrow_u: bf16, %w: f32, %o0: bf16, %o1: bf16, %o2: bf16, %o3: bf16):
    %g = arith.extf %narrow_g : bf16 to f32
    %u = arith.extf %narrow_u : bf16 to f32
    %unit = arith.constant 1.0 : f32
    %negated = arith.negf %g : f32
    %exp = math.exp %negated : f32
    %denominator = arith.addf %exp, %unit : f32
    %sigmoid = arith.divf %unit, %denominator : f32
    %act = arith.mulf %g, %sigmoid : f32
    %rest = arith.subf %unit, %sigmoid : f32
    %slope = math.fma %act, %rest, %sigmoid : f32
    %h = arith.mulf %act, %u : f32
    %wd = arith.mulf %w, %d : f32
    %wdu = arith.mulf %wd, %u : f32
    %v0 = arith.mulf %wdu, %slope : f32
    %v1 = arith.mulf %wd, %act : f32
    %v2 = arith.mulf %w, %h : f32
    %v3 = arith.mulf %d, %h : f32
    %r0 = arith.truncf %v0 : f32 to bf16
    %r1 = arith.truncf %v1 : f32 to bf16
    %r2 = arith.truncf %v2 : f32 to bf16
    %r3 = arith.truncf %v3 : f32 to bf16
    linalg.yield %r0, %r1, %r2, %r3 : bf16, bf16, bf16, bf16
  } -> (!hidden, !hidden, !hidden, !hidden)
  %d_pre = tensor.concat dim(1) %d_gate, %d_up : (!hidden, !hidden) -> !pre

  // Routing weights. A sum along a row is a product with ones.
  %ones = tensor.splat %one : tensor<128x1x768xbf16>
  %from_hidden = tile.grouped_gemm %terms, %ones, %ends {transpose_b} : (!hidden, tensor<128x1x768xbf16>, !ends) -> !column
  %bias_rows = tensor.expand_shape %down_bias [[0], [1, 2]] output_shape [128, 1, 2048] : !down_bias into tensor<128x1x2048xbf16>
  %from_bias = tile.grouped_gemm %sorted_dy, %bias_rows, %ends {transpose_b} : (!tokens, tensor<128x1x2048xbf16>, !ends) -> !column
  %sorted_d_weights = arith.addf %from_hidden, %from_bias : !column
  %flat_positions = tensor.collapse_shape %positions [[0, 1]] : tensor<?x8xi32> into tensor<?xi32>
  %d_weight_column = tile.gather_rows %sorted_d_weights, %flat_positions : (!column, tensor<?xi32>) -> !column
  %d_weight_cells = tensor.expand_shape %d_weight_column [[0, 1], [2]] output_shape [%tokens, 8, 1] : !column into tensor<?x8x1xf32>
  %d_weights = tensor.collapse_shape %d_weight_cells [[0], [1, 2]] : tensor<?x8x1xf32> into !weights

  // The second product's weights and bias.
  %empty_dy_t = tensor.empty(%m) : tensor<2048x?xbf16>
  %dy_t = linalg.transpose ins(%sorted_dy : !tokens) outs(%empty_dy_t : tensor<2048x?xbf16>) permutation = [1, 0]
  %wide_d_down = tile.ragged_k_gemm %dy_t, %weighted_h, %ends : (tensor<2048x?xbf16>, !hidden, !ends) -> tensor<128x2048x768xf32>
  %d_down = arith.truncf %wide_d_down : tensor<128x2048x768xf32> to !down
  %weight_row = tile.epilogue_shuffle %sorted_weights {transpose} : !column to !row
  %sums2 = tile.ragged_k_gemm %weight_row, %sorted_dy, %ends : (!row, !tokens, !ends) -> tensor<128x1x2048xf32>
  %wide_d_down_bias = tensor.collapse_shape %sums2 [[0], [1, 2]] : tensor<128x1x2048xf32> into tensor<128x2048xf32>
  %d_down_bias = arith.truncf %wide_d_down_bias : tensor<128x2048xf32> to !down_bias

  // The first product's weights and bias.
  %empty_d_pre_t = tensor.empty(%m) : tensor<1536x?xbf16>
  %d_pre_t = linalg.transpose ins(%d_pre : !pre) outs(%empty_d_pre_t : tensor<1536x?xbf16>) permutation = [1, 0]
  %wide_d_gate_up = tile.ragged_k_gemm %d_pre_t, %sorted_x, %ends : (tensor<1536x?xbf16>, !tokens, !ends) -> tensor<128x1536x2048xf32>
  %d_gate_up = arith.truncf %wide_d_gate_up : tensor<128x1536x2048xf32> to !gate_up
  %ones_row = tensor.splat %one[%m] : !row
  %sums1 = tile.ragged_k_gemm %ones_row, %d_pre, %ends : (!row, !pre, !ends) -> tensor<128x1x1536xf32>
  %wide_d_gate_up_bias = tensor.collapse_shape %sums1 [[0], [1, 2]] : tensor<128x1x1536xf32> into tensor<128x1536xf32>
  %d_gate_up_bias = arith.truncf %wide_d_gate_up_bias : tensor<128x1536xf32> to !gate_up_bias

  // The input. It comes last, so that its large temporary reuses the memory of the others.
  %acc = tile.grouped_gemm %d_pre, %gate_up, %ends : (!pre, !gate_up, !ends) -> tensor<?x2048xf32>
  %sorted_dx = arith.truncf %acc : tensor<?x2048xf32> to !tokens
  %wide_dx = tile.combine %sorted_dx, %positions : (!tokens, tensor<?x8xi32>) -> tensor<?x2048xf32>
  %dx = arith.truncf %wide_dx : tensor<?x2048xf32> to !tokens

  return %dx, %d_weights, %d_gate_up, %d_gate_up_bias, %d_down, %d_down_bias
      : !tokens, !weights, !gate_up, !gate_up_bias, !down, !down_bias
}
