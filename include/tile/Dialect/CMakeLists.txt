tile_tablegen(TileDialect.td TileDialect.h.inc -gen-dialect-decls TileDialect.cpp.inc -gen-dialect-defs)
