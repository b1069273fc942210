add_tile_library(TileTarget
  MatrixInstruction.cpp
  Target.cpp
  LINK TileLayout)
