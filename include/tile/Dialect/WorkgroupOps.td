// What a block of threads does to tiles.

#ifndef TILE_DIALECT_WORKGROUPOPS_TD
#define TILE_DIALECT_WORKGROUPOPS_TD

include "tile/Dialect/GlobalAccess.td"
include "tile/Dialect/KernelOps.td"

def Tile_AllocOp : Tile_Op<"alloc"> {
  let summary = "A buffer in shared memory, with unspecified contents";
  let description = [{
    `teams` promises that so many equal runs of warps each keep to their own range of columns.
    `tile-allocate-shared` sets `offset`, and puts barriers between the buffer's uses.

    ```mlir
    %a = tile.alloc : !tile.shared<128x64xf16>
    ```
  }];
  let arguments = (ins DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$teams,
                       OptionalAttr<I32Attr>:$offset);
  let results = (outs Res<Tile_SharedType, "", [MemAlloc]>:$buffer);
  let builders = [OpBuilder<(ins "SharedType":$type, CArg<"unsigned", "1">:$teams), [{
    build($_builder, $_state, type, teams, IntegerAttr());
  }]>];
  let assemblyFormat = "attr-dict `:` qualified(type($buffer))";
}

class Tile_WindowOp<string mnemonic, MemoryEffect effect>
    : Tile_Op<mnemonic, [AttrSizedOperandSegments, Tile_GlobalAccess]> {
  dag window = (ins Arg<AnyStridedMemRef, "", [effect]>:$memref, Variadic<Index>:$indices,
                    Optional<Index>:$row_end, Optional<Index>:$column_end,
                    Arg<Optional<MemRefRankOf<[I32], [1]>>, "", [MemRead]>:$gather,
                    DefaultValuedAttr<DenseI32ArrayAttr, "{0, 1}">:$dims,
                    DefaultValuedAttr<DenseBoolArrayAttr, "{false, false}">:$in_bounds);
  string windowFormat = [{
    $memref `[` $indices `]` (`row_end` $row_end^)? (`column_end` $column_end^)?
    (`gather` `(` $gather^ `:` type($gather) `)`)?
  }];
  string readFormat = " attr-dict `:` type($memref) `to` qualified(type($tile))";
  string writeFormat = " attr-dict `:` qualified(type($tile)) `to` type($memref)";
  string engineFormat = " (`by` $engine^)?";
  let hasVerifier = 1;
}

defvar Tile_EngineAttr = DefaultValuedAttr<Tile_CopyEngine, "CopyEngine::Registers">;

def Tile_LoadOp : Tile_WindowOp<"load", MemRead> {
  let summary = "Reads a window of a memref into registers";
  let description = Tile_GlobalAccess.description # [{
    ```mlir
    %bias = tile.load %b[%column] {dims = array<i32: -1, 0>}
        : memref<768xf32> to !tile.fragment<64x128xf32>
    ```
  }];
  let arguments = window;
  let results = (outs Tile_FragmentType:$tile);
  let assemblyFormat = windowFormat # readFormat;
}

def Tile_StoreOp : Tile_WindowOp<"store", MemWrite> {
  let summary = "Writes registers to a window of a memref";
  let description = [{
    The window is as in `tile.load`. Along a repeated dimension, the first element is stored.

    ```mlir
    tile.store %y to %out[%row, %column] row_end %end
        : !tile.fragment<64x128xf16> to memref<?x768xf16>
    ```
  }];
  let arguments = !con((ins Tile_FragmentType:$tile), window);
  let assemblyFormat = "$tile `to` " # windowFormat # writeFormat;
}

def Tile_CopyOp : Tile_WindowOp<"copy", MemRead> {
  let summary = "Copies a window of a memref to shared memory";
  let description = [{
    The window is as in `tile.load`. Into a ring's slot the copy runs on `engine` and lands by the
    time the slot is full. Anywhere else it is synchronous. With `loose_rows`, the rows past the end
    may hold anything. `multicast` promises that all blocks of the cluster make the same copy.

    ```mlir
    tile.copy %x[%row, %k] row_end %end to %a by async
        : memref<?x2048xf16> to !tile.shared<128x64xf16>
    ```
  }];
  let arguments = !con(window, (ins Arg<Tile_SharedType, "", [MemWrite]>:$tile,
                                    Tile_EngineAttr:$engine, UnitAttr:$loose_rows,
                                    UnitAttr:$multicast));
  let assemblyFormat = windowFormat # " `to` $tile" # engineFormat # readFormat;
}

def Tile_CopyOutOp : Tile_WindowOp<"copy_out", MemWrite> {
  let summary = "Copies shared memory to a window of a memref";
  let description = [{
    The window is as in `tile.load`. The tensor engine reads the buffer in the background, until a
    `tile.barrier` waits for it.

    ```mlir
    tile.copy_out %piece to %out[%row, %column] : !tile.shared<64x128xf16> to memref<?x768xf16>
    ```
  }];
  let arguments = !con((ins Arg<Tile_SharedType, "", [MemRead]>:$tile), window,
                       (ins Tile_EngineAttr:$engine));
  let assemblyFormat = "$tile `to` " # windowFormat # engineFormat # writeFormat;
}

class Tile_SameTile<string a, string b> : AllMatchSameOperatorTrait<[a, b],
    "shapeAndElement($_self.getType())", "shape and element type">;

def Tile_ReadOp : Tile_Op<"read"> {
  let summary = "Reads a shared buffer into registers";
  let description = [{
    A buffer of one row or one column is repeated to fill the fragment.
  }];
  let hasVerifier = 1;
  let arguments = (ins Arg<Tile_SharedType, "", [MemRead]>:$buffer);
  let results = (outs Tile_FragmentType:$fragment);
  let assemblyFormat =
      "$buffer attr-dict `:` qualified(type($buffer)) `to` qualified(type($fragment))";
}

def Tile_WriteOp : Tile_Op<"write", [Tile_SameTile<"fragment", "buffer">]> {
  let summary = "Writes registers to a shared buffer";
  let arguments = (ins Tile_FragmentType:$fragment, Arg<Tile_SharedType, "", [MemWrite]>:$buffer);
  let assemblyFormat =
      "$fragment `to` $buffer attr-dict `:` qualified(type($fragment)) `to` qualified(type($buffer))";
}

def Tile_KeepOp : Tile_Op<"keep"> {
  let summary = "Zeroes a shared buffer outside a range of its rows or columns";
  let description = [{
    A ragged K is copied in whole tiles, which may hold a neighbouring group's values at either end.

    ```mlir
    tile.keep %b along 0 from %first to %end : !tile.shared<64x128xf16>
    ```
  }];
  let arguments = (ins Arg<Tile_SharedType, "", [MemWrite]>:$buffer,
                       ConfinedAttr<I32Attr, [IntMinValue<0>, IntMaxValue<1>]>:$dim,
                       Index:$begin, Index:$end);
  let assemblyFormat =
      "$buffer `along` $dim `from` $begin `to` $end attr-dict `:` qualified(type($buffer))";
}

def Tile_MmaOp : Tile_Op<"mma", [AllTypesMatch<["accumulator", "result"]>,
    AttrSizedOperandSegments]> {
  let summary = "Adds the product of two shared buffers to an accumulator";
  let description = [{
    ```
    result[m, n] = accumulator[m, n] + sum over k of lhs[m, k] * rhs[k, n]
    ```

    The schedule names the instruction. With `rows`, only so many leading rows of the result are
    specified, and a constant lets the instruction skip the others. `depth` promises that both
    operands are zero from there on along K, so that instructions may be skipped. If `afresh` holds,
    the accumulator counts as zero, and may be `ub.poison`. With `lagging`, the op is in a loop that
    does nothing with the result but carry it, and may go on reading its operands until the next
    iteration's products have started, or the loop has ended.

    ```mlir
    %sum = tile.mma %a, %b, %acc
        : !tile.shared<128x64xf16>, !tile.shared<64x128xf16>, !tile.fragment<128x128xf32>
    ```
  }];
  let arguments = (ins Arg<Tile_SharedType, "", [MemRead]>:$lhs,
                       Arg<Tile_SharedType, "", [MemRead]>:$rhs,
                       Tile_FragmentType:$accumulator, Optional<Index>:$rows,
                       Optional<Index>:$depth, Optional<I1>:$afresh, UnitAttr:$lagging);
  let results = (outs Tile_FragmentType:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator (`rows` $rows^)? (`depth` $depth^)?
    (`afresh` $afresh^)? attr-dict
    `:` qualified(type($lhs)) `,` qualified(type($rhs)) `,` qualified(type($accumulator))
  }];
  let hasVerifier = 1;
}

def Tile_SplatOp : Tile_Op<"splat", [Pure,
    TypesMatchWith<"the value is an element of the result", "result", "value",
                   "::llvm::cast<FragmentType>($_self).getElementType()">]> {
  let summary = "A fragment with one value everywhere";
  let arguments = (ins Tile_Element:$value);
  let results = (outs Tile_FragmentType:$result);
  let assemblyFormat = "$value attr-dict `:` qualified(type($result))";
}

def Tile_MapOp : Tile_Op<"map", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Applies a scalar computation to each element";
  let description = [{
    The body holds `arith`, `math` and `tile.silu` ops.

    ```mlir
    %y = tile.map %acc : (!tile.fragment<64x128xf32>) -> !tile.fragment<64x128xf16> {
    ^bb0(%x: f32):
      %rounded = arith.truncf %x : f32 to f16
      tile.yield %rounded : f16
    }
    ```
  }];
  let arguments = (ins Variadic<Tile_FragmentType>:$inputs);
  let results = (outs Tile_FragmentType:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$inputs attr-dict `:` functional-type($inputs, $result) $region";
  let hasRegionVerifier = 1;
}

def Tile_RowPeakOp : Tile_Op<"row_peak", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Gives each element the largest magnitude in its row";
  let description = [{
    Only the first `columns` columns count. A row must lie within one warp.

    ```mlir
    %peak = tile.row_peak %values columns %count : !tile.fragment<32x128xf32>
    ```
  }];
  let arguments = (ins Tile_FragmentType:$source, Index:$columns);
  let results = (outs Tile_FragmentType:$result);
  let assemblyFormat = "$source `columns` $columns attr-dict `:` qualified(type($source))";
  let hasVerifier = 1;
}

class Tile_RearrangeOp<string mnemonic, string operands, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [Pure]> {
  let results = (outs Tile_FragmentType:$result);
  let assemblyFormat =
      operands # " attr-dict `:` qualified(type($source)) `to` qualified(type($result))";
}

def Tile_SliceOp : Tile_RearrangeOp<"slice", "$source `from` $row"> {
  let summary = "A band of a fragment's rows";
  let description = [{
    The band starts at a multiple of its height. No data moves between threads.

    ```mlir
    %piece = tile.slice %acc from 64 : !tile.fragment<128x128xf32> to !tile.fragment<64x128xf32>
    ```
  }];
  let arguments = (ins Tile_FragmentType:$source, I32Attr:$row);
  let hasVerifier = 1;
}

def Tile_UnzipOp : Tile_RearrangeOp<"unzip", "$source `from` $column"> {
  let summary = "Every second column of a fragment";
  let description = [{
    No data moves between threads, so each must hold both columns of its pairs.

    ```mlir
    %odd = tile.unzip %pairs from 1 : !tile.fragment<16x128xf32> to !tile.fragment<16x64xf32>
    ```
  }];
  let arguments = (ins Tile_FragmentType:$source, I32Attr:$column);
  let hasVerifier = 1;
}

def Tile_ShuffleOp : Tile_RearrangeOp<"shuffle", "$source", [Tile_SameTile<"source", "result">]> {
  let summary = "The same values in another layout";
  let description = [{
    `tile-pad-shared` turns it into a trip through shared memory.
  }];
  let arguments = (ins Tile_FragmentType:$source);
}

#endif // TILE_DIALECT_WORKGROUPOPS_TD
