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
  let extraClassDeclaration = [{
  private:
    void registerTensorOps();
  }];
}

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

#endif // TILE_DIALECT_TILEDIALECT_TD
