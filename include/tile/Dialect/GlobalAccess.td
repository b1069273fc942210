#ifndef TILE_DIALECT_GLOBALACCESS_TD
#define TILE_DIALECT_GLOBALACCESS_TD

include "mlir/IR/OpBase.td"

def Tile_GlobalAccess : OpInterface<"GlobalAccess"> {
  let cppNamespace = "::mlir::tile";
  let description = [{
    An op that moves a tile to or from a window of a memref.

    `indices` is the window's first element. `dims` names the memref's dimensions that the tile's
    rows and columns run along, and -1 repeats one element along them. The window ends where the
    memref does, or at `row_end` and `column_end`, which are coordinates in the memref and must not
    pass its sizes. Past the end, reads give zero and writes do nothing. A repeated dimension is
    past its end when that end is not positive. `in_bounds` promises, for rows and for columns, that
    the tile does not reach the end.

    With `gather`, the memref's first dimension is looked up: coordinate i stands for `gather[i]`,
    that dimension ends where `gather` does, and an entry outside the memref counts as past the end.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::MemRefType>", "getMemref">,
    InterfaceMethod<"", "::mlir::OperandRange", "getIndices">,
    InterfaceMethod<"", "::llvm::ArrayRef<int32_t>", "getDims">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::IndexType>", "getRowEnd">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::IndexType>", "getColumnEnd">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::MemRefType>", "getGather">,
    InterfaceMethod<"", "::llvm::ArrayRef<bool>", "getInBounds">,
    InterfaceMethod<"", "void", "setInBounds", (ins "::llvm::ArrayRef<bool>":$inBounds)>,
    InterfaceMethod<"", "::mlir::tile::Point", "getTileShape", (ins), [{
      return $_op.getTile().getType().getShape();
    }]>,
  ];
  let extraClassDeclaration = [{
    /// The end along `kRow` or `kColumn`, or null where it is the memref's size.
    ::mlir::Value getEnd(int dim) { return dim == kRow ? getRowEnd() : getColumnEnd(); }

    /// The memref whose size along `dim` bounds the coordinates along the accessed one's.
    ::mlir::TypedValue<::mlir::MemRefType> getBounding(int dim) {
      return dim == 0 && getGather() ? getGather() : getMemref();
    }
  }];
}

#endif // TILE_DIALECT_GLOBALACCESS_TD
