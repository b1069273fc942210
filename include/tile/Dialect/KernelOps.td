// The structure of a kernel: its launch, its loop over tiles, its warps and their synchronisation.

#ifndef TILE_DIALECT_KERNELOPS_TD
#define TILE_DIALECT_KERNELOPS_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "tile/Dialect/ElementTypes.td"
include "tile/Dialect/TileAttrs.td"
include "tile/Dialect/TileTypes.td"

def Tile_MultiprocessorsOp : Tile_Op<"multiprocessors", [Pure]> {
  let summary = "The device's multiprocessor count, on the host";
  let results = (outs Index:$count);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, $_builder.getIndexType()); }]>];
  let assemblyFormat = "attr-dict";
}

def Tile_TileCounterOp : Tile_Op<"tile_counter"> {
  let summary = "The address of an i32 from which a kernel draws tiles, on the host";
  let description = [{
    The counter is zero, no kernel that may run at the same time has it, and the kernel must leave
    it zero. A host that has no such counter gives the address 0, and tiles are then dealt in rounds.
  }];
  let results = (outs Index:$address);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, $_builder.getIndexType()); }]>];
  let assemblyFormat = "attr-dict";
}

def Tile_PreferOp : Tile_Op<"prefer"> {
  let summary = "Says which calls a function was tuned for, on the host";
  let description = [{
    The function is right whether or not the condition holds. A runtime that can compile takes
    another variant for the calls in which it does not.
  }];
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
}

def Tile_GroupEndsOp : Tile_Op<"group_ends"> {
  let summary = "Says that a memref divides so many rows into groups, on the host";
  let description = [{
    A caller that can read the ends refuses bad ones before the kernel would trap.
  }];
  let arguments = (ins AnyMemRef:$ends, Index:$rows);
  let assemblyFormat = "$ends `,` $rows attr-dict `:` type($ends)";
}

def Tile_TensorMapOp : Tile_Op<"tensor_map", [Pure]> {
  let summary = "Describes a memref to the copy engine, on the host";
  let description = [{
    `order` lists the memref's dimensions from the contiguous one outwards, and `box` gives the
    shape of one copy in that order. The result is passed to a kernel by value.

    ```mlir
    %map = tile.tensor_map %x order [1, 0] box [64, 32] swizzle 128 : memref<?x256xf16> -> !llvm.ptr
    ```
  }];
  let arguments = (ins AnyMemRef:$memref, DenseI32ArrayAttr:$order, DenseI32ArrayAttr:$box,
                       I32Attr:$swizzle);
  let results = (outs AnyType:$map);
  let assemblyFormat = [{
    $memref `order` $order `box` $box `swizzle` $swizzle attr-dict `:` type($memref) `->` type($map)
  }];
  let hasVerifier = 1;
}

class Tile_BlockOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [NoTerminator, SingleBlock]>;

def Tile_LaunchOp : Tile_BlockOp<"launch"> {
  let summary = "Runs a workgroup program in each of some blocks";
  let description = [{
    The body receives the block's number. It speaks for all threads of the block at once, so its
    scalars and its control flow are the same in each. It may use the host's memrefs and indices.
    `tile-allocate-shared` sets `shared_bytes`, and `reason` says why the schedule was chosen.

    ```mlir
    tile.launch %blocks attributes {schedule = #tile.schedule<warps = [2, 2]>} {
    ^bb0(%block: index):
      ...
    }
    ```
  }];
  let arguments = (ins Index:$blocks, OptionalAttr<Tile_ScheduleAttr>:$schedule,
                       OptionalAttr<StrAttr>:$reason, OptionalAttr<I32Attr>:$shared_bytes);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$blocks attr-dict-with-keyword $region";
  let hasVerifier = 1;
}

def Tile_ForTilesOp : Tile_BlockOp<"for_tiles"> {
  let summary = "Deals the tiles of a grouped product to the blocks";
  let description = [{
    Cuts `rows` x `columns` into tiles that never span two groups. A group of s rows gets
    ceil(s / tile rows) row tiles. The rows past the last end are one more group, numbered G. Each
    tile goes to one block, whose body receives the group, the first row, the end row and the first
    column. Ends that decrease or leave [0, `rows`] trap.

    The blocks of a cluster get the same rows, so the last of them may start past the last column.
    If the schedule stacks them, they get the same columns, and the last may get no rows.

    ```mlir
    tile.for_tiles %ends, %rows, %columns tile [128, 128] : memref<8xi32> {
    ^bb0(%group: index, %row: index, %row_end: index, %column: index):
      ...
    }
    ```
  }];
  let arguments = (ins MemRefRankOf<[Tile_GroupEnd], [1]>:$ends, Index:$rows, Index:$columns,
                       DenseI32ArrayAttr:$tile);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $ends `,` $rows `,` $columns `tile` $tile attr-dict `:` type($ends) $region
  }];
  let extraClassDeclaration = [{
    enum Argument : unsigned { kGroup, kFirstRow, kEndRow, kFirstColumn, kArguments };
  }];
  let hasVerifier = 1;
}

def Tile_OrderTileOp : Tile_Op<"order_tile"> {
  let summary = "Says that the producers will soon need their next tile";
  let description = [{
    A queue starts to find that tile at the first of these ops in a tile's body, or else at the
    body's end. Too late leaves the ring empty, and too early takes work that a block with nothing to
    do could have had.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_GroupRangeOp : Tile_Op<"group_range", [Pure]> {
  let summary = "The first row and the end row of a group";
  let description = [{
    Traps unless they are in order and within [0, `rows`]. A launch does not write its ends.
  }];
  let arguments = (ins MemRefRankOf<[Tile_GroupEnd], [1]>:$ends, Index:$group, Index:$rows);
  let results = (outs Index:$begin, Index:$end);
  let assemblyFormat = "$ends `[` $group `]` `of` $rows attr-dict `:` type($ends)";
}

def Tile_SortSlotsOp : Tile_Op<"sort_slots", [HasParent<"LaunchOp">]> {
  let summary = "The blocks' shares of a `tile.route`";
  let description = [{
    A counting sort. Each block counts all ids, and then places its own run of slots, so blocks
    never wait for each other. `counters` has two rows of E + 1. The outputs are dense.
  }];
  defvar Output = Arg<MemRefOf<[I32]>, "", [MemWrite]>;
  let arguments = (ins Arg<MemRefRankOf<[Tile_GroupEnd], [2]>, "", [MemRead]>:$ids, Output:$rows,
                       Output:$ends, Output:$positions, Output:$slots,
                       Arg<Tile_SharedType, "", [MemWrite]>:$counters);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
  let hasVerifier = 1;
}

def Tile_PrefetchExpertsOp : Tile_Op<"prefetch_experts"> {
  let summary = "Asks the cache for the weights that a routing will need first";
  let description = [{
    The launch asks for about `bytes` in all, of the lowest experts that the first slots of `ids`
    name. It is only a hint. Where kernels overlap, it runs before the previous one has finished.

    ```mlir
    tile.prefetch_experts %w by %ids bytes 4194304 : memref<128x768x2048xbf16>, memref<?x8xi32>
    ```
  }];
  let arguments = (ins StridedMemRefRankOf<[Tile_StorageFloat], [3]>:$weights,
                       StridedMemRefRankOf<[Tile_GroupEnd], [2]>:$ids,
                       ConfinedAttr<I32Attr, [IntMinValue<16>, IntMaxValue<1073741824>]>:$bytes);
  let assemblyFormat = "$weights `by` $ids `bytes` $bytes attr-dict `:` type(operands)";
}

def Tile_RolesOp : Tile_BlockOp<"roles", [NoRegionArguments, HasParent<"LaunchOp">]> {
  let summary = "Gives the computing warps and the copying warps a program each";
  let description = [{
    The first region runs in the schedule's `warps`, and the second at the same time in its
    `producers`. They meet only through signalled rings. With two `turns` in the schedule, two sets
    of warps run the first region on alternate tiles, and the second set's buffers lie `turn_bytes`
    after the first's.

    ```mlir
    tile.roles consumers { ... } producers { ... }
    ```
  }];
  let arguments = (ins OptionalAttr<I32Attr>:$turn_bytes);
  let regions = (region SizedRegion<1>:$consumers, SizedRegion<1>:$producers);
  let assemblyFormat = "attr-dict `consumers` $consumers `producers` $producers";
}

def Tile_BarrierOp : Tile_Op<"barrier"> {
  let summary = "Orders the shared memory accesses of a role's warps";
  let description = [{
    With `teams`, each of so many equal runs of warps waits only for itself. With `pending_stores`,
    all but so many of the latest `tile.copy_out` ops have finished reading their buffers first.

    ```mlir
    tile.barrier {teams = 2 : i32, pending_stores = 1 : i32}
    ```
  }];
  let arguments = (ins DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$teams,
                       OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$pending_stores);
  let assemblyFormat = "attr-dict";
}

def Tile_RingOp : Tile_Op<"ring"> {
  let summary = "An empty queue in shared memory";
  let description = [{
    A producer acquires a slot, fills it and commits it. A consumer waits for the oldest slot, reads
    it and releases it. A `signalled` ring has a full and an empty barrier for each slot, so its two
    sides may be different warps. Any other ring is used by all warps in step.

    ```mlir
    %ring = tile.ring {signalled} : !tile.ring<4 of !tile.shared<128x64xf16>>
    ```
  }];
  let arguments = (ins UnitAttr:$signalled, OptionalAttr<I32Attr>:$offset);
  let results = (outs Res<Tile_RingType, "", [MemAlloc]>:$ring);
  let assemblyFormat = "attr-dict `:` qualified(type($ring))";
}

class Tile_SlotOp<string mnemonic> : Tile_Op<mnemonic, [
    RangedTypesMatchWith<"results are the buffers of a slot", "ring", "buffers",
                         "::llvm::cast<RingType>($_self).getBuffers()">]> {
  let results = (outs Variadic<Tile_SharedType>:$buffers);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def Tile_AcquireOp : Tile_SlotOp<"acquire"> {
  let summary = "Takes a ring's next slot to fill, once it is free";
  let description = [{
    `free` promises that a `tile.wait` has come between the slot's last release and this op. That
    saves a ring that is not signalled a barrier.
    `behind` promises that it is the slot before the one last waited for, which saves a counter.
  }];
  let arguments = (ins Tile_RingType:$ring, UnitAttr:$free, UnitAttr:$behind);
}

def Tile_WaitOp : Tile_SlotOp<"wait"> {
  let summary = "Takes a ring's oldest slot to read, once it is full";
  let description = [{
    `ahead` promises that at least so many later slots are already committed. A ring that is not
    signalled leaves their copies in flight.
  }];
  let arguments = (ins Tile_RingType:$ring,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntNonNegative]>, "0">:$ahead);
}

class Tile_SlotEndOp<string mnemonic> : Tile_Op<mnemonic> {
  let arguments = (ins Tile_RingType:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def Tile_CommitOp : Tile_SlotEndOp<"commit"> {
  let summary = "Hands the acquired slot on: it is full when the copies into it have landed";
}

def Tile_ReleaseOp : Tile_SlotEndOp<"release"> {
  let summary = "Frees the slot that was waited for";
}

def Tile_TakeTurnOp : Tile_Op<"take_turn"> {
  let summary = "Waits until the other set of consumers has taken its slots, and skips them";
  let description = [{
    The two sets multiply one after the other, so each one's epilogue hides behind the other's
    products. The first set's first turn neither waits nor skips.
  }];
  let arguments = (ins Tile_RingType:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def Tile_PassTurnOp : Tile_Op<"pass_turn"> {
  let summary = "Lets the other set of consumers take its turn, from the ring's next slot on";
  let arguments = (ins Tile_RingType:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

#endif // TILE_DIALECT_KERNELOPS_TD
