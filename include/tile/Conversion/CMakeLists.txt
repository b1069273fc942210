tile_tablegen(KernelPasses.td KernelPasses.h.inc -gen-pass-decls,-name=TileKernel)
tile_tablegen(HostPasses.td HostPasses.h.inc -gen-pass-decls,-name=TileHost)
