add_tile_library(TileDialect
  TileDialect.cpp
  LINK MLIRIR)
