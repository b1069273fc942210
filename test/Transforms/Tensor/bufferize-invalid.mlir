// RUN: tile-opt %s --tile-bufferize --split-input-file --verify-diagnostics

func.func @not_fused(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{run --tile-fuse first}}
  %y = tile.silu %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @returned_twice(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %y = tile.elementwise maps [] outs(%x : tensor<f32>) {
    %one = arith.constant 1.0 : f32
    tile.yield %one : f32
  } -> tensor<f32>
  // expected-error @below {{expected a fused op of its own to write result 1}}
  return %y, %y : tensor<f32>, tensor<f32>
}

// -----

func.func @negative_size() -> tensor<?xf32> {
  %size = arith.constant -1 : index
  %init = tensor.empty(%size) : tensor<?xf32>
  // expected-error @below {{expected an intermediate size (-1) to be at least 0}}
  %y = tile.elementwise maps [] outs(%init : tensor<?xf32>) {
    %one = arith.constant 1.0 : f32
    tile.yield %one : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// expected-error @below {{expected a strided layout}}
func.func @layout(%x: tensor<4xf32> {bufferization.buffer_layout = affine_map<(i) -> (i floordiv 2)>}) -> tensor<4xf32> {
  %y = tile.elementwise maps [] outs(%x : tensor<4xf32>) {
    %one = arith.constant 1.0 : f32
    tile.yield %one : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @callee(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tile.silu %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @caller(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{refers to 'callee', which only the host can call}}
  %y = call @callee(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @offset_that_would_wrap(%x: tensor<?xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{expected a slice to stay within dimension 0 of argument 0}}
  %part = tensor.extract_slice %x[9223372036854775806] [4] [1] : tensor<?xf32> to tensor<4xf32>
  %y = tile.elementwise ins(%part : tensor<4xf32>) maps [affine_map<(i) -> (i)>] outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}
