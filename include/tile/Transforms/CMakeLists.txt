tile_tablegen(TensorPasses.td TensorPasses.h.inc -gen-pass-decls,-name=TileTensor)
