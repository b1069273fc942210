// Schedules and layouts.

#ifndef TILE_DIALECT_TILEATTRS_TD
#define TILE_DIALECT_TILEATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "tile/Dialect/TileDialect.td"

class Tile_Attr<string name, string attrMnemonic> : AttrDef<Tile_Dialect, name> {
  let mnemonic = attrMnemonic;
}

class Tile_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::tile";
}

def Tile_CopyEngine : Tile_Enum<"CopyEngine", "what moves a tile between global and shared memory", [
  I32EnumAttrCase<"Any", 0, "any">,
  I32EnumAttrCase<"Registers", 1, "registers">,
  I32EnumAttrCase<"Async", 2, "async">,
  I32EnumAttrCase<"Tensor", 3, "tensor">,
]>;

def Tile_ShuffleRule : Tile_Enum<"ShuffleRule", "how a shuffle's shared buffer is laid out", [
  I32EnumAttrCase<"Cheapest", 0, "cheapest">,
  I32EnumAttrCase<"ComposableKernel", 1, "ck">,
  I32EnumAttrCase<"Plain", 2, "plain">,
]>;

def Tile_Dealing : Tile_Enum<"Dealing", "how blocks come by their tiles", [
  I32EnumAttrCase<"Any", 0, "any">,
  I32EnumAttrCase<"Rounds", 1, "rounds">,
  I32EnumAttrCase<"Queue", 2, "queue">,
]>;

class Tile_Count<string desc> : DefaultValuedParameter<"unsigned", "0", desc>;
class Tile_Engine<string desc>
    : DefaultValuedParameter<"CopyEngine", "CopyEngine::Any", desc>;

def Tile_ScheduleAttr : Tile_Attr<"Schedule", "schedule"> {
  let summary = "How a kernel uses a chip";
  let description = [{
    `tile-select-schedule` fills in every field that is left out, and refuses a schedule that the
    chip cannot run. A schedule changes speed, and never what is computed.

    ```mlir
    #tile.schedule<tile = [128, 128, 64], stages = 3>
    ```
  }];
  let parameters = (ins
    OptionalParameter<"DenseI32ArrayAttr", "rows, columns and depth of a block's tile">:$tile,
    OptionalParameter<"DenseI32ArrayAttr", "computing warps along rows and columns">:$warps,
    OptionalParameter<"StringAttr", "the name of the matrix instruction">:$mma,
    Tile_Count<"matrix instructions that one operand read feeds along K">:$k_pack,
    Tile_Engine<"registers, async or tensor">:$lhs_copy,
    Tile_Engine<"registers, async or tensor">:$weight_copy,
    Tile_Engine<"registers or async, for the scales of the rows">:$scale_copy,
    Tile_Engine<"registers or tensor">:$store,
    Tile_Count<"operand tiles in shared memory at once">:$stages,
    Tile_Count<"warps that only copy; none by default with register operands">:$producers,
    Tile_Count<"sets of computing warps, which take alternate tiles if there are two">:$turns,
    Tile_Count<"blocks that share an operand by multicast">:$cluster,
    Tile_Count<"blocks of a cluster above each other: 1 shares the rows, and all share the weights">:$stack,
    Tile_Count<"blocks on one multiprocessor">:$blocks,
    DefaultValuedParameter<"Dealing", "Dealing::Any",
                           "rounds, or with producers a queue that serves free blocks first">:$deal,
    Tile_Count<"row tiles that are walked together, to reuse weights from the cache">:$band,
    Tile_Count<"a tile computes its rows rounded up to a multiple of this">:$row_step,
    Tile_Count<"rows that the epilogue handles at a time">:$piece,
    Tile_Count<"pieces in shared memory at once">:$buffers,
    DefaultValuedParameter<"ShuffleRule", "ShuffleRule::Cheapest", "cheapest, ck or plain">:$shuffle
  );
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

class Tile_LayoutParameter<string type> : AttrParameter<type, ""> {
  let cppAccessorType = "const " # type # " &";
}

def Tile_RegisterLayoutAttr : Tile_Attr<"RegisterLayout", "registers"> {
  let summary = "Which register of which thread holds each element of a fragment";
  let description = [{
    A register's, a lane's and a warp's number are read as mixed-radix numerals, low digit first.
    `4: column 2` is a digit of four values, each two columns from the last. `4: same` gives four
    threads the same element.

    ```mlir
    #tile.registers<register = [2: column 1, 2: row 8], lane = [4: column 2, 8: row 1], warp = []>
    ```
  }];
  let parameters = (ins Tile_LayoutParameter<"RegisterLayout">:$value);
  let hasCustomAssemblyFormat = 1;
  let genMnemonicAlias = 1;
}

def Tile_SharedLayoutAttr : Tile_Attr<"SharedLayout", "banks"> {
  let summary = "Where each element of a shared buffer lies";
  let description = [{
    The order comes first, and may cut the contiguous dimension into panels of so many elements.
    Each set bit of an offset's 128-byte line number then XORs its mask into the offset. Last,
    padding is added after every so many bytes.

    ```mlir
    #tile.banks<row_major panel 64 swizzle [16, 32, 64]>
    #tile.banks<column_major pad 4 every 256>
    ```
  }];
  let parameters = (ins Tile_LayoutParameter<"SharedLayout">:$value);
  let hasCustomAssemblyFormat = 1;
  let genMnemonicAlias = 1;
}

#endif // TILE_DIALECT_TILEATTRS_TD
