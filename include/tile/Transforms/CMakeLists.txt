tile_tablegen(TensorPasses.td TensorPasses.h.inc -gen-pass-decls,-name=TileTensor)
tile_tablegen(WorkgroupPasses.td WorkgroupPasses.h.inc -gen-pass-decls,-name=TileWorkgroup)
