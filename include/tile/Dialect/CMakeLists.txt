tile_tablegen(TileDialect.td TileDialect.h.inc -gen-dialect-decls TileDialect.cpp.inc -gen-dialect-defs)
tile_tablegen(TensorOps.td TensorOps.h.inc -gen-op-decls TensorOps.cpp.inc -gen-op-defs)
tile_tablegen(FusedOps.td FusedOps.h.inc -gen-op-decls FusedOps.cpp.inc -gen-op-defs)
tile_tablegen(TileAttrs.td TileAttrs.h.inc -gen-attrdef-decls TileAttrs.cpp.inc -gen-attrdef-defs
              TileEnums.h.inc -gen-enum-decls TileEnums.cpp.inc -gen-enum-defs)
tile_tablegen(TileTypes.td TileTypes.h.inc -gen-typedef-decls TileTypes.cpp.inc -gen-typedef-defs)
tile_tablegen(GlobalAccess.td GlobalAccess.h.inc -gen-op-interface-decls
              GlobalAccess.cpp.inc -gen-op-interface-defs)
tile_tablegen(WorkgroupOps.td WorkgroupOps.h.inc -gen-op-decls WorkgroupOps.cpp.inc -gen-op-defs)
