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

class Tile_FusedOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [DestinationStyleOpInterface, IsolatedFromAbove, SingleBlock,
                                  DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  // Present on tensors, absent on memrefs.
  let results = (outs Optional<AnyRankedTensor>:$result);
  let regions = (region SizedRegion<1>:$region);
  let hasVerifier = 1;
  let hasRegionVerifier = 1;

  code fusedDeclarations = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }

    /// How `inputs[index]` is indexed.
    ::mlir::AffineMap getInputMap(unsigned index) {
      return ::llvm::cast<::mlir::AffineMapAttr>(getInputMaps()[index]).getValue();
    }
  }];
  code fusedFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)? `maps` $input_maps
    `outs` `(` $init `:` type($init) `)` attr-dict-with-keyword $region (`->` type($result)^)?
  }];
}

def Tile_FusedGemmOp : Tile_FusedOp<"fused_gemm", [AttrSizedOperandSegments]> {
  let summary = "One or two grouped products of one input, and their epilogue";
  let description = [{
    ```
    acc_i        = grouped_gemm(lhs, weights_i, ends)
    output[m, n] = body(acc_i[m, n]..., inputs_j[map_j(g, m, n)]...)
    ```

    Here g is the group of row m. The body also runs for rows past the last end, where the
    products and the inputs that are indexed by group read as zero. With `transpose` the value goes
    to `output[n, m]`. The old contents of `init` are never read.

    | Value | Shape | Element type |
    |---|---|---|
    | `lhs` | [M, K] | f16, bf16, f32 or fp8 |
    | `weights` (one or two) | [G, K, N], or [G, N, K] with `transpose_b` | that of `lhs` |
    | `ends` | [G] | i32 or i64 |
    | `inputs` | by their maps: projected permutations of (G, M, N) | a float or an integer |
    | `init` | [M, N], or [N, M] with `transpose` | a float or an integer |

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
                       Variadic<Tile_TensorOrMemRefOf<Tile_Element>>:$inputs,
                       Tile_TensorOrMemRefOf<Tile_Element>:$init,
                       AffineMapArrayAttr:$input_maps,
                       UnitAttr:$transpose_b,
                       UnitAttr:$transpose,
                       OptionalAttr<AnyAttr>:$schedule);
  let assemblyFormat = [{
    `lhs` `(` $lhs `:` type($lhs) `)` `weights` `(` $weights `:` type($weights) `)`
    `ends` `(` $ends `:` type($ends) `)`
  }] # fusedFormat;
  let extraClassDeclaration = fusedDeclarations # [{
    /// The dimensions of the input maps, and then K, which no map names.
    enum Dim : unsigned { kGroup, kRow, kColumn, kDepth };

    /// For each operand in order, which `Dim` each of its dimensions has.
    ::llvm::SmallVector<::mlir::AffineMap> getOperandMaps();
  }];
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
    | `init` | any rank, 0 included | a float or an integer |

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
                       AffineMapArrayAttr:$input_maps);
  let assemblyFormat = fusedFormat;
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
