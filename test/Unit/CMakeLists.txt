configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_subdirectory(Runtime)
add_subdirectory(Simulator)
add_tile_unittest(LayoutTests LayoutTest.cpp LINK TileTarget)
add_tile_unittest(ReferenceTests ReferenceTest.cpp LINK TileReference TileTensorTransforms)
add_tile_unittest(CApiTests CApiTest.cpp LINK TileCCompiler TileSimulator MLIRCAPIIR)
