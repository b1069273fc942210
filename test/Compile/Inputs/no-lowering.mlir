func.func @exp(%x: tensor<64xf64>) -> tensor<64xf64> {
  %y = math.exp %x : tensor<64xf64>
  return %y : tensor<64xf64>
}
