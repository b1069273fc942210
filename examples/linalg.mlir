// Upstream ops only, as a front end writes silu(x @ w.T + bias). They become one kernel.
#rows = affine_map<(m, n) -> (m, n)>
func.func @linear_silu(%x: tensor<?x256xbf16>, %w: tensor<128x256xbf16>, %bias: tensor<128xf32>) -> tensor<?x128xbf16> {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x256xbf16>
  %wide = tensor.empty(%m) : tensor<?x128xf32>
  %init = linalg.broadcast ins(%bias : tensor<128xf32>) outs(%wide : tensor<?x128xf32>) dimensions = [0]
  %sum = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %w : tensor<?x256xbf16>, tensor<128x256xbf16>) outs(%init : tensor<?x128xf32>) -> tensor<?x128xf32>
  %sigmoid = linalg.generic {indexing_maps = [#rows, #rows], iterator_types = ["parallel", "parallel"]}
      ins(%sum : tensor<?x128xf32>) outs(%wide : tensor<?x128xf32>) {
  ^bb0(%value: f32, %unused: f32):
    %negated = arith.negf %value : f32
    %exponential = math.exp %negated : f32
    %denominator = arith.addf %exponential, %one : f32
    %quotient = arith.divf %one, %denominator : f32
    linalg.yield %quotient : f32
  } -> tensor<?x128xf32>
  %activated = arith.mulf %sum, %sigmoid : tensor<?x128xf32>
  %out = arith.truncf %activated : tensor<?x128xf32> to tensor<?x128xbf16>
  return %out : tensor<?x128xbf16>
}
