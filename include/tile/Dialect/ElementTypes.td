#ifndef TILE_DIALECT_ELEMENTTYPES_TD
#define TILE_DIALECT_ELEMENTTYPES_TD

include "mlir/IR/CommonTypeConstraints.td"

def Tile_ComputeFloat : AnyTypeOf<[F16, BF16, F32], "f16, bf16 or f32">;

def Tile_Fp8 : AnyTypeOf<[F8E4M3FN, F8E5M2, F8E4M3FNUZ, F8E5M2FNUZ], "fp8">;

def Tile_StorageFloat : AnyTypeOf<[F16, BF16, F32, F8E4M3FN, F8E5M2, F8E4M3FNUZ, F8E5M2FNUZ],
                                  "f16, bf16, f32 or fp8">;

def Tile_GroupEnd : AnyTypeOf<[I32, I64], "i32 or i64">;

def Tile_Element : AnyTypeOf<[Tile_StorageFloat, F64, I1, I8, I16, I32, I64],
                             "f16, bf16, f32, f64, fp8, i1, i8, i16, i32 or i64">;

#endif // TILE_DIALECT_ELEMENTTYPES_TD
