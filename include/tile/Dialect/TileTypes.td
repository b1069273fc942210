// What a block of threads holds. Vectors carry no layout and swizzled memrefs do not lower, which
// is why these types exist.

#ifndef TILE_DIALECT_TILETYPES_TD
#define TILE_DIALECT_TILETYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "tile/Dialect/TileDialect.td"

class Tile_TileType<string name, string typeMnemonic, string layout, code declarations = "">
    : TypeDef<Tile_Dialect, name> {
  let mnemonic = typeMnemonic;
  let parameters = (ins "int":$rows, "int":$columns, "Type":$elementType,
                        OptionalParameter<layout # "Attr">:$layout);
  let builders = [
    TypeBuilderWithInferredContext<(ins "Point":$shape, "Type":$elementType), [{
      return $_get(elementType.getContext(), shape[kRow], shape[kColumn], elementType, nullptr);
    }]>
  ];
  let assemblyFormat = "`<` custom<Shape>($rows, $columns, $elementType) (`,` qualified($layout)^)? `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    Point getShape() const { return {getRows(), getColumns()}; }
    }] # name # [{Type withLayout(const }] # layout # [{ &layout) const {
      return get(getContext(), getRows(), getColumns(), getElementType(),
                 }] # layout # [{Attr::get(getContext(), layout));
    }
  }] # declarations;
}

def Tile_FragmentType : Tile_TileType<"Fragment", "fragment", "RegisterLayout"> {
  let summary = "tile that is spread over the registers of a block";
  let description = [{
    `tile-assign-layouts` gives a layout to each fragment that has none.

    ```mlir
    !tile.fragment<128x64xf32>
    ```
  }];
}

def Tile_SharedType : Tile_TileType<"Shared", "shared", "SharedLayout", [{
    /// The buffer with its layout, which is row-major if it has none yet.
    SharedTile getTile() const;
  }]> {
  let summary = "buffer in shared memory";
  let description = [{
    `tile-pad-shared` gives a layout to each buffer that has none.

    ```mlir
    !tile.shared<128x64xf16, #tile.banks<row_major swizzle [16, 32, 64]>>
    ```
  }];
}

def Tile_RingType : TypeDef<Tile_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "queue of slots that each hold some shared buffers";
  let description = [{
    ```mlir
    !tile.ring<4 of !tile.shared<128x64xf16>, !tile.shared<64x128xf16>>
    ```
  }];
  let parameters = (ins "int":$slots, ArrayRefParameter<"Type">:$buffers);
  let assemblyFormat = "`<` $slots `of` $buffers `>`";
  let genVerifyDecl = 1;
}

#endif // TILE_DIALECT_TILETYPES_TD
