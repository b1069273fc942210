// RUN: tile-opt %s --tile-fuse --split-input-file --verify-diagnostics

func.func @reduction(%x: tensor<4xf32>, %init: tensor<f32>) -> tensor<f32> {
  %y = tile.silu %x : tensor<4xf32>
  // expected-error @below {{'linalg.reduce' op cannot be fused: expected a tile op, a slice, or an elementwise op}}
  %sum = linalg.reduce { arith.addf } ins(%y : tensor<4xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %sum : tensor<f32>
}

// -----

func.func @position(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%x : tensor<4xi32>) {
  ^bb0(%a: i32):
    // expected-error @below {{expected a scalar arith, math or tile.silu op}}
    %i = linalg.index 0 : index
    %r = arith.index_cast %i : index to i32
    linalg.yield %r : i32
  } -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

func.func @diagonal(%x: tensor<4x4xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{expected maps that only permute and broadcast}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4x4xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @table(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{pass any other as an argument}}
  %c = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %y = arith.addf %x, %c : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

// expected-error @below {{expected argument 0 to be a tensor, but found 'f32'; pass a scalar as a tensor of rank 0}}
func.func @scalar_argument(%s: f32) -> tensor<2xf32> {
  %y = tensor.splat %s : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @size_from_the_device(%x: tensor<8xf32>, %n: tensor<i32>) -> tensor<?xf32> {
  %count = tensor.extract %n[] : tensor<i32>
  // expected-error @below {{expected an index that depends on sizes alone}}
  %size = arith.index_cast %count : i32 to index
  %part = tensor.extract_slice %x[0] [%size] [1] : tensor<8xf32> to tensor<?xf32>
  %y = tile.silu %part : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @size_as_a_value(%x: tensor<?xf32>) -> tensor<2xi32> {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %count = arith.index_cast %size : index to i32
  // expected-error @below {{found a value that is computed from a dynamic size}}
  %y = tensor.splat %count : tensor<2xi32>
  return %y : tensor<2xi32>
}

// -----

// expected-error @below {{expected a function of one block, but found 2}}
func.func @branches(%x: tensor<2xf32>) -> tensor<2xf32> {
  cf.br ^next
^next:
  %y = tile.silu %x : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

// expected-error @below {{expected a ranked tensor with no encoding}}
func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> {
  %y = math.exp %x : tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

// expected-error @below {{expected elements of f16, bf16, f32, f64, fp8, i1, i8, i16, i32 or i64, but found 'tensor<2xf80>'}}
func.func @element(%x: tensor<2xf80>) -> tensor<2xf80> {
  %y = math.exp %x : tensor<2xf80>
  return %y : tensor<2xf80>
}

// -----

!x = tensor<1x1x1x1x1x1x1x1x1xf32>
// expected-error @below {{expected a rank of at most 8, but found 9}}
func.func @rank(%x: !x) -> !x {
  %y = tile.silu %x : !x
  return %y : !x
}

// -----

!x = tensor<2147483648xf32>
// expected-error @below {{expected dimensions of at most 2147483647, but found 2147483648}}
func.func @dimension(%x: !x) -> !x {
  %y = tile.silu %x : !x
  return %y : !x
}

// -----

!x = tensor<2000000000x2000000000x2000000000xf32>
// expected-error @below {{expected at most 281474976710656 elements}}
func.func @elements(%x: !x) -> !x {
  %y = tile.silu %x : !x
  return %y : !x
}

// -----

func.func @sizes_behind_a_cast(%x: tensor<4xf32>, %z: tensor<5xf32>) -> tensor<5xf32> {
  %hidden = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
  %wrong = tensor.cast %hidden : tensor<?xf32> to tensor<5xf32>
  // expected-error @below {{expects d0 to be 5 as in the output, but found 4 in input 0}}
  %y = arith.addf %wrong, %z : tensor<5xf32>
  return %y : tensor<5xf32>
}
