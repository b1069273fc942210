// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @lhs_rank(%x: tensor<8xf16>, %w: tensor<2x8x16xf16>, %e: tensor<2xi32>) {
  // expected-error @below {{expects lhs to have shape [M, K], but found 'tensor<8xf16>'}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<8xf16>, tensor<2x8x16xf16>, tensor<2xi32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @weights_rank(%x: tensor<4x8xf16>, %w: tensor<8x16xf16>, %e: tensor<2xi32>) {
  // expected-error @below {{expects weights to have shape [G, N, K]}}
  %y = tile.grouped_gemm %x, %w, %e {transpose_b} : (tensor<4x8xf16>, tensor<8x16xf16>, tensor<2xi32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @lhs_element(%x: tensor<4x8xi8>, %w: tensor<2x8x16xf16>, %e: tensor<2xi32>) {
  // expected-error @below {{operand #0 must be ranked tensor of f16, bf16, f32 or fp8}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<4x8xi8>, tensor<2x8x16xf16>, tensor<2xi32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @mixed_elements(%x: tensor<4x8xf16>, %w: tensor<2x8x16xbf16>, %e: tensor<2xi32>) {
  // expected-error @below {{expects weights of 'f16' like lhs, but found 'bf16'}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<4x8xf16>, tensor<2x8x16xbf16>, tensor<2xi32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @ends_element(%x: tensor<4x8xf16>, %w: tensor<2x8x16xf16>, %e: tensor<2xf32>) {
  // expected-error @below {{operand #2 must be ranked tensor of i32 or i64}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<4x8xf16>, tensor<2x8x16xf16>, tensor<2xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @result_element(%x: tensor<4x8xf16>, %w: tensor<2x8x16xf16>, %e: tensor<2xi32>) {
  // expected-error @below {{result #0 must be ranked tensor of 32-bit float}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<4x8xf16>, tensor<2x8x16xf16>, tensor<2xi32>) -> tensor<4x16xf16>
  return
}

// -----

func.func @depth(%x: tensor<4x8xf16>, %w: tensor<2x8x16xf16>, %e: tensor<2xi32>) {
  // expected-error @below {{expects K to be 8 as in lhs, but found 16 in weights}}
  %y = tile.grouped_gemm %x, %w, %e {transpose_b} : (tensor<4x8xf16>, tensor<2x8x16xf16>, tensor<2xi32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @groups(%x: tensor<4x8xf16>, %w: tensor<2x8x16xf16>, %e: tensor<3xi32>) {
  // expected-error @below {{expects G to be 2 as in weights, but found 3 in ends}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<4x8xf16>, tensor<2x8x16xf16>, tensor<3xi32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @rows(%x: tensor<4x8xf16>, %w: tensor<2x8x16xf16>, %e: tensor<2xi32>) {
  // expected-error @below {{expects M to be 4 as in lhs, but found 5 in the result}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<4x8xf16>, tensor<2x8x16xf16>, tensor<2xi32>) -> tensor<5x16xf32>
  return
}

// -----

func.func @columns(%x: tensor<4x8xf16>, %w: tensor<2x8x16xf16>, %e: tensor<2xi32>) {
  // expected-error @below {{expects N to be 16 as in weights, but found 8 in the result}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<4x8xf16>, tensor<2x8x16xf16>, tensor<2xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @too_many_groups(%x: tensor<4x8xf16>, %w: tensor<?x8x16xf16>, %e: tensor<65537xi32>) {
  // expected-error @below {{expects G to be at most 65536, but found 65537 in ends}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<4x8xf16>, tensor<?x8x16xf16>, tensor<65537xi32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @too_many_rows(%x: tensor<2147483648x8xf16>, %w: tensor<2x8x16xf16>, %e: tensor<2xi32>) {
  // expected-error @below {{expects M to be at most 2147483647, but found 2147483648 in lhs}}
  %y = tile.grouped_gemm %x, %w, %e : (tensor<2147483648x8xf16>, tensor<2x8x16xf16>, tensor<2xi32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @silu_element(%x: tensor<4xi32>) {
  // expected-error @below {{must be a scalar or ranked tensor of f16, bf16 or f32}}
  %y = tile.silu %x : tensor<4xi32>
  return
}

// -----

func.func @shuffle_rank(%x: tensor<4xf32>) {
  // expected-error @below {{expects the input to have shape [M, N]}}
  %y = tile.epilogue_shuffle %x : tensor<4xf32> to tensor<4xf16>
  return
}

// -----

func.func @shuffle_shape(%x: tensor<4x8xf32>) {
  // expected-error @below {{expects N to be 8 as in the input, but found 4 in the result}}
  %y = tile.epilogue_shuffle %x {transpose} : tensor<4x8xf32> to tensor<4x8xf16>
  return
}

// -----

func.func @expand_rank(%v: tensor<f32>, %e: tensor<2xi32>, %m: index) {
  // expected-error @below {{expects values to have shape [G] or [G, N]}}
  %y = tile.expand_groups %v, %e : tensor<f32>, tensor<2xi32> -> tensor<4x8xf32>
  return
}

// -----

func.func @expand_element(%v: tensor<2x8xf32>, %e: tensor<2xi32>, %m: index) {
  // expected-error @below {{expects a result of 'f32' like values, but found 'f16'}}
  %y = tile.expand_groups %v, %e : tensor<2x8xf32>, tensor<2xi32> -> tensor<4x8xf16>
  return
}

// -----

func.func @expand_groups(%v: tensor<3x8xf32>, %e: tensor<2xi32>, %m: index) {
  // expected-error @below {{expects G to be 3 as in values, but found 2 in ends}}
  %y = tile.expand_groups %v, %e : tensor<3x8xf32>, tensor<2xi32> -> tensor<4x8xf32>
  return
}

// -----

func.func @expand_columns(%v: tensor<2x8xf32>, %e: tensor<2xi32>, %m: index) {
  // expected-error @below {{expects N to be 8 as in values, but found 9 in the result}}
  %y = tile.expand_groups %v, %e : tensor<2x8xf32>, tensor<2xi32> -> tensor<4x9xf32>
  return
}

// -----

func.func @expand_missing_rows(%v: tensor<2x8xf32>, %e: tensor<2xi32>, %m: index) {
  // expected-error @below {{expects `rows` exactly when M is dynamic, but found none}}
  %y = tile.expand_groups %v, %e : tensor<2x8xf32>, tensor<2xi32> -> tensor<?x8xf32>
  return
}

// -----

func.func @expand_needless_rows(%v: tensor<2x8xf32>, %e: tensor<2xi32>, %m: index) {
  // expected-error @below {{expects `rows` exactly when M is dynamic, but found it}}
  %y = tile.expand_groups %v, %e rows %m : tensor<2x8xf32>, tensor<2xi32> -> tensor<4x8xf32>
  return
}

// -----

func.func @three_weights(%x: memref<4x8xf16>, %w: memref<2x8x16xf16>, %e: memref<2xi32>, %out: memref<4x16xf32>) {
  // expected-error @below {{expects one or two weights, but found 3}}
  tile.fused_gemm lhs(%x : memref<4x8xf16>) weights(%w, %w, %w : memref<2x8x16xf16>, memref<2x8x16xf16>, memref<2x8x16xf16>)
      ends(%e : memref<2xi32>) maps [] outs(%out : memref<4x16xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @unequal_weights(%x: memref<4x8xf16>, %w: memref<2x8x16xf16>, %e: memref<2xi32>, %out: memref<4x16xf32>, %v: memref<2x8x9xf16>) {
  // expected-error @below {{expects N to be 16 as in weights, but found 9 in weights}}
  tile.fused_gemm lhs(%x : memref<4x8xf16>) weights(%w, %v : memref<2x8x16xf16>, memref<2x8x9xf16>)
      ends(%e : memref<2xi32>) maps [] outs(%out : memref<4x16xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @output_shape(%x: memref<4x8xf16>, %w: memref<2x8x16xf16>, %e: memref<2xi32>, %out: memref<16x4xf32>) {
  // expected-error @below {{expects M to be 4 as in lhs, but found 16 in the output}}
  tile.fused_gemm lhs(%x : memref<4x8xf16>) weights(%w : memref<2x8x16xf16>)
      ends(%e : memref<2xi32>) maps [] outs(%out : memref<16x4xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @input_by_group(%x: memref<4x8xf16>, %w: memref<2x8x16xf16>, %e: memref<2xi32>, %out: memref<4x16xf32>, %b: memref<3xf32>) {
  // expected-error @below {{expects G to be 2 as in weights, but found 3 in input 0}}
  tile.fused_gemm lhs(%x : memref<4x8xf16>) weights(%w : memref<2x8x16xf16>)
      ends(%e : memref<2xi32>) ins(%b : memref<3xf32>) maps [affine_map<(g, m, n) -> (g)>] outs(%out : memref<4x16xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @accumulators(%x: memref<4x8xf16>, %w: memref<2x8x16xf16>, %e: memref<2xi32>, %out: memref<4x16xf32>) {
  // expected-error @below {{expects body arguments ('f32'), but found ('f32', 'f32')}}
  tile.fused_gemm lhs(%x : memref<4x8xf16>) weights(%w : memref<2x8x16xf16>)
      ends(%e : memref<2xi32>) maps [] outs(%out : memref<4x16xf32>) {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @missing_map(%x: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{expects a map for each of its 1 inputs, but found 0}}
  tile.elementwise ins(%x : memref<4xf32>) maps [] outs(%out : memref<4xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @shifted_map(%x: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{expects map 0 to be a projected permutation of 1 dimensions}}
  tile.elementwise ins(%x : memref<4xf32>) maps [affine_map<(i) -> (i + 1)>] outs(%out : memref<4xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @map_dimensions(%x: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{expects map 0 to be a projected permutation of 1 dimensions}}
  tile.elementwise ins(%x : memref<4xf32>) maps [affine_map<(i, j) -> (j)>] outs(%out : memref<4xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @input_rank(%x: memref<4x4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{expects input 0 to have shape [d0]}}
  tile.elementwise ins(%x : memref<4x4xf32>) maps [affine_map<(i) -> (i)>] outs(%out : memref<4xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @input_size(%x: memref<5xf32>, %out: memref<4xf32>) {
  // expected-error @below {{expects d0 to be 4 as in the output, but found 5 in input 0}}
  tile.elementwise ins(%x : memref<5xf32>) maps [affine_map<(i) -> (i)>] outs(%out : memref<4xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @tensors_and_memrefs(%x: tensor<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{expects only tensors or only memrefs}}
  tile.elementwise ins(%x : tensor<4xf32>) maps [affine_map<(i) -> (i)>] outs(%out : memref<4xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @rank(%x: memref<4xf32>, %out: memref<1x1x1x1x1x1x1x1x1xf32>) {
  // expected-error @below {{expects a rank of at most 8, but found 9}}
  tile.elementwise ins(%x : memref<4xf32>) maps [affine_map<(i) -> (i)>] outs(%out : memref<1x1x1x1x1x1x1x1x1xf32>) {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @yielded_type(%x: memref<4xf32>, %out: memref<4xf16>) {
  tile.elementwise ins(%x : memref<4xf32>) maps [affine_map<(i) -> (i)>] outs(%out : memref<4xf16>) {
  ^bb0(%a: f32):
    // expected-error @below {{expects ('f16'), but found ('f32')}}
    tile.yield %a : f32
  }
  return
}

// -----

func.func @terminator(%x: memref<4xf32>, %out: memref<4xf32>) {
  // expected-error @below {{expects its body to end in 'tile.yield'}}
  tile.elementwise ins(%x : memref<4xf32>) maps [affine_map<(i) -> (i)>] outs(%out : memref<4xf32>) {
  ^bb0(%a: f32):
    llvm.unreachable
  }
  return
}

// -----

func.func @op_in_body(%x: memref<4xf32>, %out: memref<4xf32>) {
  tile.elementwise ins(%x : memref<4xf32>) maps [affine_map<(i) -> (i)>] outs(%out : memref<4xf32>) {
  ^bb0(%a: f32):
    // expected-error @below {{expected a scalar arith, math or tile.silu op}}
    %t = tensor.splat %a : tensor<2xf32>
    tile.yield %a : f32
  }
  return
}

// -----

func.func @result_shape(%out: memref<?x4xf32>) {
  // expected-error @below {{expects a size for each of 1 dynamic dimensions, but found 0}}
  tile.result_shape %out[] : memref<?x4xf32>
  return
}

// -----

func.func @equal_ends_without_groups(%rows: index) {
  // expected-error @below {{expects `groups` exactly when G is dynamic, but found none}}
  %ends = tile.equal_ends %rows : tensor<?xi64>
  return
}

// -----

func.func @equal_ends_as_data(%rows: index) -> tensor<4xi64> {
  // expected-error @below {{expects to be used as `ends`, but found it as operand 0 of 'func.return'}}
  %ends = tile.equal_ends %rows : tensor<4xi64>
  return %ends : tensor<4xi64>
}
