tile_tablegen(TileDialect.td TileDialect.h.inc -gen-dialect-decls TileDialect.cpp.inc -gen-dialect-defs)
tile_tablegen(TensorOps.td TensorOps.h.inc -gen-op-decls TensorOps.cpp.inc -gen-op-defs)
tile_tablegen(FusedOps.td FusedOps.h.inc -gen-op-decls FusedOps.cpp.inc -gen-op-defs)
