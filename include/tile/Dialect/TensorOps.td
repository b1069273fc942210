// The ops that programs are written in.

#ifndef TILE_DIALECT_TENSOROPS_TD
#define TILE_DIALECT_TENSOROPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tile/Dialect/ElementTypes.td"
include "tile/Dialect/TileDialect.td"

def Tile_GroupedGemmOp : Tile_Op<"grouped_gemm", [NoMemoryEffect, SameVariadicOperandSize]> {
  let summary = "Multiplies each group of rows by its own matrix";
  let description = [{
    ```
    result[m, n] = sum over k of lhs[m, k] * weights[g, k, n]   if ends[g-1] <= m < ends[g]
    result[m, n] = 0                                            if ends[G-1] <= m
    ```

    The first group starts at row 0, and sums are kept in f32. `ends` must not be negative,
    decrease or exceed M. It stays on the device, where a kernel traps if it breaks these rules.

    | Value | Shape | Element type |
    |---|---|---|
    | `lhs` | [M, K] | f16, bf16, f32, f8E4M3FN, f8E5M2, f8E4M3FNUZ or f8E5M2FNUZ |
    | `weights` | [G, K, N], or [G, N, K] with `transpose_b` | that of `lhs` |
    | `ends` | [G] | i32 or i64 |
    | `lhs_scale` | [M, ceil(K/128)] | f32 |
    | `weight_scale` | [G, ceil(K/128), ceil(N/128)], transposed like `weights` | f32 |
    | `result` | [M, N] | f32 |

    The block scales are for fp8 operands, and come both or not at all. With them, the sum over each
    block of 128 values of k is multiplied by `lhs_scale[m, k/128] * weight_scale[g, k/128, n/128]`.

    Any dimension may be dynamic or zero. `schedule` overrides the compiler's choice of schedule.

    ```mlir
    %acc = tile.grouped_gemm %x, %w, %ends {transpose_b}
        : (tensor<?x2048xbf16>, tensor<128x768x2048xbf16>, tensor<128xi32>) -> tensor<?x768xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_StorageFloat]>:$lhs,
                       RankedTensorOf<[Tile_StorageFloat]>:$weights,
                       RankedTensorOf<[Tile_GroupEnd]>:$ends,
                       Optional<RankedTensorOf<[F32]>>:$lhs_scale,
                       Optional<RankedTensorOf<[F32]>>:$weight_scale,
                       UnitAttr:$transpose_b,
                       OptionalAttr<AnyAttr>:$schedule);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$lhs, "::mlir::Value":$weights,
                                 "::mlir::Value":$ends, "bool":$transposeB,
                                 "::mlir::Attribute":$schedule), [{
    build($_builder, $_state, type, lhs, weights, ends, {}, {}, transposeB, schedule);
  }]>];
  let hasVerifier = 1;
  let hasFolder = 1;
  let extraClassDeclaration = [{
    /// The dimensions of `weights` that hold K and N.
    unsigned getWeightsDepthDim() { return getTransposeB() ? 2 : 1; }
    unsigned getWeightsColumnDim() { return getTransposeB() ? 1 : 2; }
  }];
}

def Tile_RaggedKGemmOp : Tile_Op<"ragged_k_gemm", [NoMemoryEffect]> {
  let summary = "Multiplies each group of columns by the same group of rows";
  let description = [{
    ```
    result[g, m, n] = sum over ends[g-1] <= r < ends[g] of lhs[m, r] * rhs[r, n]
    ```

    This is the gradient of the weights of `tile.grouped_gemm`, and `ends` follows that op's rules.
    An empty group gives exactly zero, and no value outside a group reaches its sum.

    | Value | Shape | Element type |
    |---|---|---|
    | `lhs` | [M, R] | f16, bf16 or f32 |
    | `rhs` | [R, N] | that of `lhs` |
    | `ends` | [G] | i32 or i64 |
    | `result` | [G, M, N] | f32 |

    ```mlir
    %dw = tile.ragged_k_gemm %dy_t, %x, %ends
        : (tensor<768x?xbf16>, tensor<?x2048xbf16>, tensor<8xi32>) -> tensor<8x768x2048xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_ComputeFloat]>:$lhs,
                       RankedTensorOf<[Tile_ComputeFloat]>:$rhs,
                       RankedTensorOf<[Tile_GroupEnd]>:$ends,
                       OptionalAttr<AnyAttr>:$schedule);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Tile_BatchGemmOp : Tile_Op<"batch_gemm", [NoMemoryEffect]> {
  let summary = "Multiplies pairs of matrices";
  let description = [{
    ```
    result[g, m, n] = sum over k of lhs[g, m, k] * rhs[g, k, n]
    ```

    | Value | Shape | Element type |
    |---|---|---|
    | `lhs` | [G, M, K] | f16, bf16 or f32 |
    | `rhs` | [G, K, N] | that of `lhs` |
    | `result` | [G, M, N] | f32 |

    ```mlir
    %acc = tile.batch_gemm %a, %b : (tensor<8x?x64xf16>, tensor<8x64x32xf16>) -> tensor<8x?x32xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_ComputeFloat]>:$lhs,
                       RankedTensorOf<[Tile_ComputeFloat]>:$rhs,
                       OptionalAttr<AnyAttr>:$schedule);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Tile_RouteOp : Tile_Op<"route", [NoMemoryEffect]> {
  let summary = "Sorts the slots of all tokens by expert";
  let description = [{
    Token t sends its slot j to expert `ids[t, j]`. The op sorts the slots by expert and keeps their
    order within one. A slot whose id is outside [0, E) is skipped, and goes last. For the slot
    (t, j) at sorted place p:

    ```
    rows[p]         = t           or -1 if the slot is skipped
    positions[t, j] = p           or -1
    slots[p]        = t * k + j   or -1
    ends[e]         = the number of slots with 0 <= id <= e
    ```

    | Value | Shape | Element type |
    |---|---|---|
    | `ids` | [T, k], with k static and at most 64 | i32 or i64 |
    | `rows`, `slots` | [T * k] | i32 |
    | `ends` | [E], with E static and at most 4096 | i32 |
    | `positions` | [T, k] | i32 |

    ```mlir
    %rows, %ends, %positions, %slots = tile.route %ids
        : tensor<?x8xi64> -> tensor<?xi32>, tensor<128xi32>, tensor<?x8xi32>, tensor<?xi32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_GroupEnd]>:$ids);
  let results = (outs RankedTensorOf<[I32]>:$rows, RankedTensorOf<[I32]>:$ends,
                      RankedTensorOf<[I32]>:$positions, RankedTensorOf<[I32]>:$slots);
  let assemblyFormat = "$ids attr-dict `:` type($ids) `->` type(results)";
  let hasVerifier = 1;
}

def Tile_GatherRowsOp
    : Tile_Op<"gather_rows", [NoMemoryEffect, AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Picks rows of a matrix";
  let description = [{
    ```
    result[m, k] = input[rows[m], k]   if 0 <= rows[m] < T
    result[m, k] = 0                   otherwise
    ```

    A product that reads the result gathers the rows as it loads them, so they never reach memory.

    | Value | Shape | Element type |
    |---|---|---|
    | `input` | [T, K] | f16, bf16, f32 or fp8 |
    | `rows` | [M] | i32 |
    | `result` | [M, K] | that of `input` |

    ```mlir
    %sorted = tile.gather_rows %x, %rows : (tensor<?x2048xbf16>, tensor<?xi32>) -> tensor<?x2048xbf16>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_StorageFloat]>:$input, RankedTensorOf<[I32]>:$rows);
  let results = (outs RankedTensorOf<[Tile_StorageFloat]>:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Tile_CombineOp : Tile_Op<"combine", [NoMemoryEffect]> {
  let summary = "Sums the rows that belong to each token";
  let description = [{
    ```
    result[t, h] = sum over j of weights[t, j] * values[positions[t, j], h]
    ```

    The sum is kept in f32 and runs in the order of j, so it is the same in every run. A position
    outside [0, M) adds nothing, even if its weight is NaN. Without `weights`, every weight is 1.

    | Value | Shape | Element type |
    |---|---|---|
    | `values` | [M, H] | f16, bf16, f32 or fp8 |
    | `positions` | [T, k], with k static and at most 64 | i32 |
    | `weights` | [T, k] | f16, bf16 or f32 |
    | `result` | [T, H] | f32 |

    ```mlir
    %sum = tile.combine %y, %positions, %weights
        : (tensor<?x2048xbf16>, tensor<?x8xi32>, tensor<?x8xf32>) -> tensor<?x2048xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_StorageFloat]>:$values,
                       RankedTensorOf<[I32]>:$positions,
                       Optional<RankedTensorOf<[Tile_ComputeFloat]>>:$weights);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Tile_QuantizeOp : Tile_Op<"quantize", [NoMemoryEffect]> {
  let summary = "Rounds to fp8, with a scale for each block of 128 values in a row";
  let description = [{
    ```
    scale[m, b]  = max(the largest |input[m, n]| in block b, 1e-10) / the format's largest value
    values[m, n] = round(input[m, n] * (1 / scale[m, n/128]))
    ```

    The arithmetic is in f32, and rounding saturates. The results suit `tile.grouped_gemm` as `lhs`
    and `lhs_scale`. The op is part of the kernel that computes its input.

    | Value | Shape | Element type |
    |---|---|---|
    | `input` | [M, N] | f16, bf16 or f32 |
    | `values` | [M, N] | fp8 |
    | `scale` | [M, ceil(N/128)] | f32 |

    ```mlir
    %q, %scale = tile.quantize %x : tensor<?x2048xbf16> -> tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_ComputeFloat]>:$input);
  let results = (outs RankedTensorOf<[Tile_Fp8]>:$values, RankedTensorOf<[F32]>:$scale);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type(results)";
  let hasVerifier = 1;
}

def Tile_SiluOp : Tile_Op<"silu", [Pure, Elementwise, SameOperandsAndResultType]> {
  let summary = "The sigmoid linear unit";
  let description = [{
    ```
    result = input / (1 + exp(-input))
    ```

    It is computed in f32 and rounded once. A finite input gives a finite result, -inf gives zero
    and NaN gives NaN.

    | Value | Shape | Element type |
    |---|---|---|
    | `input`, `result` | a scalar, or a tensor of any rank | f16, bf16 or f32 |

    ```mlir
    %y = tile.silu %x : tensor<?x768xbf16>
    ```
  }];
  let arguments = (ins AnyTypeOf<[Tile_ComputeFloat, RankedTensorOf<[Tile_ComputeFloat]>],
                                 "a scalar or ranked tensor of f16, bf16 or f32">:$input);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

def Tile_EpilogueShuffleOp : Tile_Op<"epilogue_shuffle", [Pure]> {
  let summary = "Rounds a product and moves it to the layout of the output";
  let description = [{
    ```
    result[m, n] = round(input[m, n])
    result[n, m] = round(input[m, n])   with `transpose`
    ```

    Rounding is to nearest, ties to even. In a kernel the values pass through shared memory, so
    that stores are wide and coalesced. The compiler adds a shuffle where a program has none.

    | Value | Shape | Element type |
    |---|---|---|
    | `input` | [M, N] | f16, bf16 or f32 |
    | `result` | [M, N], or [N, M] with `transpose` | f16, bf16, f32 or fp8 |

    ```mlir
    %out = tile.epilogue_shuffle %acc {transpose} : tensor<512x384xf32> to tensor<384x512xf16>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_ComputeFloat]>:$input, UnitAttr:$transpose);
  let results = (outs RankedTensorOf<[Tile_StorageFloat]>:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Tile_ExpandGroupsOp : Tile_Op<"expand_groups", [NoMemoryEffect]> {
  let summary = "Gives each row the values of its group";
  let description = [{
    ```
    result[m, ...] = values[g, ...]   if ends[g-1] <= m < ends[g]
    result[m, ...] = 0                if ends[G-1] <= m
    ```

    This is how a program spells a bias or a scale by group. In the epilogue of a product with the
    same `ends`, the result never reaches memory. `ends` follows the rules of `tile.grouped_gemm`.

    | Value | Shape | Element type |
    |---|---|---|
    | `values` | [G] or [G, N] | a float or an integer |
    | `ends` | [G] | i32 or i64 |
    | `rows` | M, given exactly when M is dynamic | index |
    | `result` | [M] or [M, N] | that of `values` |

    ```mlir
    %b = tile.expand_groups %bias, %ends rows %m
        : tensor<8x768xf32>, tensor<8xi32> -> tensor<?x768xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_Element]>:$values,
                       RankedTensorOf<[Tile_GroupEnd]>:$ends,
                       Optional<Index>:$rows);
  let results = (outs RankedTensorOf<[Tile_Element]>:$result);
  let assemblyFormat = [{
    $values `,` $ends (`rows` $rows^)? attr-dict `:` type($values) `,` type($ends) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_EqualEndsOp : Tile_Op<"equal_ends", [Pure]> {
  let summary = "The ends of groups that all have the same number of rows";
  let description = [{
    ```
    result[g] = (g + 1) * rows
    ```

    It makes a plain or a batched product of a grouped one. The ends take no memory and no kernel,
    so they can only be another op's `ends`.

    | Value | Shape | Element type |
    |---|---|---|
    | `rows` | a scalar | index |
    | `groups` | G, given exactly when G is dynamic | index |
    | `result` | a tensor or a memref of [G] | i64 |

    ```mlir
    %ends = tile.equal_ends %rows : tensor<8xi64>
    ```
  }];
  let arguments = (ins Index:$rows, Optional<Index>:$groups);
  let results = (outs AnyTypeOf<[TensorRankOf<[I64], [1]>, MemRefRankOf<[I64], [1]>],
                                "a tensor or memref of i64 values and rank 1",
                                "::mlir::ShapedType">:$result);
  let assemblyFormat = "$rows (`groups` $groups^)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

#endif // TILE_DIALECT_TENSOROPS_TD
