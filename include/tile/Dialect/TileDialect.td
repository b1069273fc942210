#ifndef TILE_DIALECT_TILEDIALECT_TD
#define TILE_DIALECT_TILEDIALECT_TD

include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlir::tile";
  let summary = "Grouped matrix products and their epilogues, from tensors down to GPU workgroups";
  let description = [{
    The dialect has two levels. *Tensor* ops say what to compute. *Workgroup* ops say how one block
    of GPU threads computes it, on register fragments and shared buffers that carry a layout.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    /// On a function: the name of the target that it is compiled for.
    static constexpr ::llvm::StringLiteral kTargetAttr = "tile.target";
    /// On an argument: a power of two, in bytes, that divides its address. 16 by default.
    static constexpr ::llvm::StringLiteral kAddressAlignmentAttr = "tile.address_alignment";
    /// On an argument: one that divides its contiguous extent and its other strides.
    static constexpr ::llvm::StringLiteral kRowAlignmentAttr = "tile.row_alignment";
    /// On an argument: the sizes to tune for where its type leaves them dynamic.
    static constexpr ::llvm::StringLiteral kTypicalShapeAttr = "tile.typical_shape";

  private:
    void registerAttributes();
    void registerTypes();
    void registerWorkgroupOps();
    void registerTensorOps();
  }];
}

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

#endif // TILE_DIALECT_TILEDIALECT_TD
