// Two products with a value between them, which needs a workspace.
func.func @layers(%x: tensor<?x256xbf16>, %w: tensor<256x256xbf16>) -> tensor<?x256xf32> attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x256xbf16>
  %init = tensor.splat %zero[%m] : tensor<?x256xf32>
  %first = linalg.matmul ins(%x, %w : tensor<?x256xbf16>, tensor<256x256xbf16>) outs(%init : tensor<?x256xf32>) -> tensor<?x256xf32>
  %hidden = arith.truncf %first : tensor<?x256xf32> to tensor<?x256xbf16>
  %second = linalg.matmul ins(%hidden, %w : tensor<?x256xbf16>, tensor<256x256xbf16>) outs(%init : tensor<?x256xf32>) -> tensor<?x256xf32>
  return %second : tensor<?x256xf32>
}
