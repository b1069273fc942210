// The ops that programs are written in.

#ifndef TILE_DIALECT_TENSOROPS_TD
#define TILE_DIALECT_TENSOROPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tile/Dialect/ElementTypes.td"
include "tile/Dialect/TileDialect.td"

def Tile_GroupedGemmOp : Tile_Op<"grouped_gemm", [NoMemoryEffect]> {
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
    | `result` | [M, N] | f32 |

    Any dimension may be dynamic or zero. `schedule` overrides the compiler's choice of schedule.

    ```mlir
    %acc = tile.grouped_gemm %x, %w, %ends {transpose_b}
        : (tensor<?x2048xbf16>, tensor<128x768x2048xbf16>, tensor<128xi32>) -> tensor<?x768xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[Tile_StorageFloat]>:$lhs,
                       RankedTensorOf<[Tile_StorageFloat]>:$weights,
                       RankedTensorOf<[Tile_GroupEnd]>:$ends,
                       UnitAttr:$transpose_b,
                       OptionalAttr<AnyAttr>:$schedule);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  let hasFolder = 1;
  let extraClassDeclaration = [{
    /// The dimensions of `weights` that hold K and N.
    unsigned getWeightsDepthDim() { return getTransposeB() ? 2 : 1; }
    unsigned getWeightsColumnDim() { return getTransposeB() ? 1 : 2; }
  }];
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
