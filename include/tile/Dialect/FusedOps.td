// The ops that fusion and bufferization produce. Each fused op becomes one kernel.

#ifndef TILE_DIALECT_FUSEDOPS_TD
#define TILE_DIALECT_FUSEDOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tile/Dialect/ElementTypes.td"
include "tile/Dialect/TileDialect.td"

class Tile_TensorOrMemRefOf<Type element>
    : AnyTypeOf<[RankedTensorOf<[element]>, MemRefOf<[element]>],
                "ranked tensor or memref of " # element.summary # " values", "::mlir::ShapedType">;

class Tile_DestinationOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [DestinationStyleOpInterface,
                                  DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  // One for each destination on tensors, none on memrefs.
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let hasVerifier = 1;
}

class Tile_FusedOp<string mnemonic>
    : Tile_DestinationOp<mnemonic, [AttrSizedOperandSegments, IsolatedFromAbove, SingleBlock]> {
  let regions = (region SizedRegion<1>:$region);
  let hasRegionVerifier = 1;

  code fusedDeclarations = [{
    ::mlir::MutableOperandRange getDpsInitsMutable();

    /// How `inputs[index]` is indexed.
    ::mlir::AffineMap getInputMap(unsigned index) {
      return ::llvm::cast<::mlir::AffineMapAttr>(getInputMaps()[index]).getValue();
    }
  }];
  code inputsFormat = "(`ins` `(` $inputs^ `:` type($inputs) `)`)? `maps` $input_maps ";
  code bodyFormat = " attr-dict-with-keyword $region (`->` type($results)^)?";
}

// The assembly of an operand, `name(%value : type)`, and of one that may be absent.
class Tile_Clause<string keyword, string name = keyword> {
  string required = " `" # keyword # "` `(` $" # name # " `:` type($" # name # ") `)` ";
  string optional = " (`" # keyword # "` `(` $" # name # "^ `:` type($" # name # ") `)`)? ";
}

def Tile_FusedGemmOp : Tile_FusedOp<"fused_gemm"> {
  let summary = "One or two grouped products of one input, and their epilogue";
  let description = [{
    ```
    acc_i        = grouped_gemm(lhs, weights_i, ends)
    output[m, n] = body(acc_i[m, n]..., inputs_j[map_j(g, m, n)]...)
    ```

    Here g is the group of row m. The body also runs for rows past the last end, where the
    products and the inputs that are indexed by group read as zero. With `transpose` the value goes
    to `output[n, m]`. The body yields a value for each of `inits`, whose old contents are never read.

    With `lhs_rows`, the rows of `lhs` and `lhs_scale` are picked as by `tile.gather_rows`. With
    `init_scale`, the body yields one f32, which is stored as by `tile.quantize`.

    | Value | Shape | Element type |
    |---|---|---|
    | `lhs` | [M, K], or [T, K] with `lhs_rows` | f16, bf16, f32 or fp8 |
    | `weights` (one or two) | [G, K, N], or [G, N, K] with `transpose_b` | that of `lhs` |
    | `ends` | [G] | i32 or i64 |
    | `lhs_rows` | [M] | i32 |
    | `lhs_scale`, `weight_scales` | as in `tile.grouped_gemm` | f32 |
    | `inputs` | by their maps: projected permutations of (G, M, N) | a float or an integer |
    | `inits` (one to four) | [M, N], or [N, M] with `transpose` | a float or an integer |
    | `init_scale` | [M, ceil(N/128)] | f32 |

    Operands are all tensors or all memrefs. A size may be static in one operand and dynamic in
    another. The body takes an f32 for each of the weights and then an element of each input. It
    holds scalar `arith`, `math` and `tile.silu` ops, and uses no value from outside.

    ```mlir
    %out = tile.fused_gemm lhs(%x : tensor<?x64xf16>) weights(%w : tensor<8x64x32xf16>)
        ends(%ends : tensor<8xi32>) ins(%bias : tensor<8x32xf32>)
        maps [affine_map<(g, m, n) -> (g, n)>] outs(%init : tensor<?x32xf16>) {
    ^bb0(%acc: f32, %b: f32):
      %sum = arith.addf %acc, %b : f32
      %rounded = arith.truncf %sum : f32 to f16
      tile.yield %rounded : f16
    } -> tensor<?x32xf16>
    ```
  }];
  let arguments = (ins Tile_TensorOrMemRefOf<Tile_StorageFloat>:$lhs,
                       Variadic<Tile_TensorOrMemRefOf<Tile_StorageFloat>>:$weights,
                       Tile_TensorOrMemRefOf<Tile_GroupEnd>:$ends,
                       Optional<Tile_TensorOrMemRefOf<I32>>:$lhs_rows,
                       Optional<Tile_TensorOrMemRefOf<F32>>:$lhs_scale,
                       Variadic<Tile_TensorOrMemRefOf<F32>>:$weight_scales,
                       Variadic<Tile_TensorOrMemRefOf<Tile_Element>>:$inputs,
                       Variadic<Tile_TensorOrMemRefOf<Tile_Element>>:$inits,
                       Optional<Tile_TensorOrMemRefOf<F32>>:$init_scale,
                       AffineMapArrayAttr:$input_maps,
                       UnitAttr:$transpose_b,
                       UnitAttr:$transpose,
                       OptionalAttr<AnyAttr>:$schedule);
  let assemblyFormat =
      Tile_Clause<"lhs">.required # Tile_Clause<"weights">.required # Tile_Clause<"ends">.required #
      Tile_Clause<"lhs_rows">.optional # Tile_Clause<"lhs_scale">.optional #
      Tile_Clause<"weight_scales">.optional # inputsFormat # Tile_Clause<"outs", "inits">.required #
      Tile_Clause<"out_scale", "init_scale">.optional # bodyFormat;
  let extraClassDeclaration = fusedDeclarations # [{
    /// The dimensions of the input maps, and then K, which no map names.
    enum Dim : unsigned { kGroup, kRow, kColumn, kDepth };

    /// The first output.
    ::mlir::TypedValue<::mlir::ShapedType> getInit() {
      return ::llvm::cast<::mlir::TypedValue<::mlir::ShapedType>>(getInits().front());
    }

    /// For each operand in order, which `Dim` each of its dimensions has. Scales count theirs in
    /// blocks, and a gathered operand's `kRow` goes through `lhs_rows`.
    ::llvm::SmallVector<::mlir::AffineMap> getOperandMaps();
  }];
}

def Tile_FusedBatchGemmOp : Tile_FusedOp<"fused_batch_gemm"> {
  let summary = "A batched or ragged-K product, and its epilogue";
  let description = [{
    ```
    acc             = ragged_k_gemm(lhs, rhs, ends), or batch_gemm(lhs, rhs) without ends
    output[g, m, n] = body(acc[g, m, n], inputs_j[map_j(g, m, n)]...)
    ```

    With `lhs_rows`, column r of the left operand is `lhs[:, lhs_rows[r]]`. With `rhs_rows`, row r of
    the right operand is `rhs[rhs_rows[r], :]`. Both need `ends`, and an index outside gives zeros.

    | Value | Shape | Element type |
    |---|---|---|
    | `lhs` | [G, M, K]; with `ends` [M, R]; with `lhs_rows` [M, T] | f16, bf16 or f32 |
    | `rhs` | [G, K, N]; with `ends` [R, N]; with `rhs_rows` [U, N] | that of `lhs` |
    | `ends` | [G] | i32 or i64 |
    | `lhs_rows`, `rhs_rows` | [R] | i32 |
    | `inputs` | by their maps: projected permutations of (G, M, N) | a float or an integer |
    | `init` | [G, M, N] | a float or an integer |

    Operands and body follow the rules of `tile.fused_gemm`.

    ```mlir
    %out = tile.fused_batch_gemm lhs(%a : tensor<64x?xf16>) rhs(%b : tensor<?x32xf16>)
        ends(%ends : tensor<8xi32>) maps [] outs(%init : tensor<8x64x32xf32>) {
    ^bb0(%acc: f32):
      tile.yield %acc : f32
    } -> tensor<8x64x32xf32>
    ```
  }];
  let arguments = (ins Tile_TensorOrMemRefOf<Tile_ComputeFloat>:$lhs,
                       Tile_TensorOrMemRefOf<Tile_ComputeFloat>:$rhs,
                       Optional<Tile_TensorOrMemRefOf<Tile_GroupEnd>>:$ends,
                       Optional<Tile_TensorOrMemRefOf<I32>>:$lhs_rows,
                       Optional<Tile_TensorOrMemRefOf<I32>>:$rhs_rows,
                       Variadic<Tile_TensorOrMemRefOf<Tile_Element>>:$inputs,
                       Tile_TensorOrMemRefOf<Tile_Element>:$init,
                       AffineMapArrayAttr:$input_maps,
                       OptionalAttr<AnyAttr>:$schedule);
  let assemblyFormat =
      Tile_Clause<"lhs">.required # Tile_Clause<"rhs">.required # Tile_Clause<"ends">.optional #
      Tile_Clause<"lhs_rows">.optional # Tile_Clause<"rhs_rows">.optional # inputsFormat #
      Tile_Clause<"outs", "init">.required # bodyFormat;
  let extraClassDeclaration = fusedDeclarations # [{
    /// For each operand in order, which `FusedGemmOp::Dim` each of its dimensions has. R is `kDepth`.
    ::llvm::SmallVector<::mlir::AffineMap> getOperandMaps();
  }];
}

def Tile_FusedRouteOp : Tile_DestinationOp<"fused_route"> {
  let summary = "The routing of `tile.route`, written to destinations";
  let description = [{
    Operands are all tensors or all memrefs, with the shapes and the meaning that `tile.route` gives
    them. The old contents of the four destinations are never read.

    ```mlir
    tile.fused_route %ids : memref<?x8xi64> outs(%rows, %ends, %positions, %slots
        : memref<?xi32>, memref<128xi32>, memref<?x8xi32>, memref<?xi32>)
    ```
  }];
  let arguments = (ins Tile_TensorOrMemRefOf<Tile_GroupEnd>:$ids,
                       Tile_TensorOrMemRefOf<I32>:$rows,
                       Tile_TensorOrMemRefOf<I32>:$ends,
                       Tile_TensorOrMemRefOf<I32>:$positions,
                       Tile_TensorOrMemRefOf<I32>:$slots);
  let assemblyFormat = [{
    $ids `:` type($ids) `outs` `(` $rows `,` $ends `,` $positions `,` $slots `:` type($rows) `,`
    type($ends) `,` type($positions) `,` type($slots) `)` attr-dict (`->` type($results)^)?
  }];
  let extraClassDeclaration = "::mlir::MutableOperandRange getDpsInitsMutable();";
}

def Tile_FusedCombineOp : Tile_FusedOp<"fused_combine"> {
  let summary = "A weighted sum of gathered rows, and its epilogue";
  let description = [{
    ```
    sum          = combine(values, positions, weights)
    output[t, h] = body(sum[t, h], inputs_j[map_j(t, h)]...)
    ```

    With positions of rank 1, each token has one row, so the op also serves for `tile.gather_rows`.

    | Value | Shape | Element type |
    |---|---|---|
    | `values` | [M, H] | f16, bf16, f32 or fp8 |
    | `positions` | [T, k] or [T] | i32 |
    | `weights` | that of `positions` | f16, bf16 or f32 |
    | `inputs` | by their maps: projected permutations of (T, H) | a float or an integer |
    | `init` | [T, H] | a float or an integer |

    Operands and body follow the rules of `tile.fused_gemm`.

    ```mlir
    %out = tile.fused_combine values(%y : tensor<?x64xf16>) positions(%positions : tensor<?x2xi32>)
        maps [] outs(%init : tensor<?x64xf32>) {
    ^bb0(%sum: f32):
      tile.yield %sum : f32
    } -> tensor<?x64xf32>
    ```
  }];
  let arguments = (ins Tile_TensorOrMemRefOf<Tile_StorageFloat>:$values,
                       Tile_TensorOrMemRefOf<I32>:$positions,
                       Optional<Tile_TensorOrMemRefOf<Tile_ComputeFloat>>:$weights,
                       Variadic<Tile_TensorOrMemRefOf<Tile_Element>>:$inputs,
                       Tile_TensorOrMemRefOf<Tile_Element>:$init,
                       AffineMapArrayAttr:$input_maps);
  let assemblyFormat =
      Tile_Clause<"values">.required # Tile_Clause<"positions">.required #
      Tile_Clause<"weights">.optional # inputsFormat # Tile_Clause<"outs", "init">.required #
      bodyFormat;
  let extraClassDeclaration = fusedDeclarations;
}

def Tile_ElementwiseOp : Tile_FusedOp<"elementwise"> {
  let summary = "A chain of elementwise ops";
  let description = [{
    ```
    output[i...] = body(inputs_j[map_j(i...)]...)
    ```

    The maps broadcast and transpose, so the op also serves for copies and fills. The old contents
    of `init` are never read.

    | Value | Shape | Element type |
    |---|---|---|
    | `inputs` | by their maps: projected permutations of the output's dimensions | a float or an integer |
    | `init` | any rank, 0 included; [M, N] with `init_scale` | a float or an integer |
    | `init_scale` | [M, ceil(N/128)] | f32 |

    Operands and body follow the rules of `tile.fused_gemm`.

    ```mlir
    %y = tile.elementwise ins(%x : tensor<?xf32>) maps [affine_map<(i) -> (i)>]
        outs(%init : tensor<?xf32>) {
    ^bb0(%element: f32):
      %activated = tile.silu %element : f32
      tile.yield %activated : f32
    } -> tensor<?xf32>
    ```
  }];
  let arguments = (ins Variadic<Tile_TensorOrMemRefOf<Tile_Element>>:$inputs,
                       Tile_TensorOrMemRefOf<Tile_Element>:$init,
                       Optional<Tile_TensorOrMemRefOf<F32>>:$init_scale,
                       AffineMapArrayAttr:$input_maps);
  let assemblyFormat = inputsFormat # Tile_Clause<"outs", "init">.required #
                       Tile_Clause<"out_scale", "init_scale">.optional # bodyFormat;
  let extraClassDeclaration = fusedDeclarations # [{
    /// For each operand in order, which of the output's dimensions each of its dimensions is.
    ::llvm::SmallVector<::mlir::AffineMap> getOperandMaps();
  }];
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, ReturnLike, Terminator]> {
  let summary = "Ends the region of a tile op and hands values to that op";
  let description = [{
    ```mlir
    tile.yield %rounded : f16
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ /* no values */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Tile_ResultShapeOp : Tile_Op<"result_shape", [MemoryEffects<[MemWrite]>]> {
  let summary = "Tells the caller how large an output argument must be";
  let description = [{
    `sizes` has one value for each dynamic dimension of `output`. They depend on the input
    arguments alone, so the host can compute them before it allocates the output.

    ```mlir
    %rows = memref.dim %x, %c0 : memref<?x2048xbf16>
    tile.result_shape %out[%rows] : memref<?x768xbf16>
    ```
  }];
  let arguments = (ins AnyMemRef:$output, Variadic<Index>:$sizes);
  let assemblyFormat = "$output `[` $sizes `]` attr-dict `:` type($output)";
  let hasVerifier = 1;
}

#endif // TILE_DIALECT_FUSEDOPS_TD
