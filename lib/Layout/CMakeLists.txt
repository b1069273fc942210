add_tile_library(TileLayout
  AccessPlan.cpp
  Draw.cpp
  LayoutSearch.cpp
  RegisterLayout.cpp
  SharedLayout.cpp
  LINK MLIRIR)
