add_tile_library(TileLayout
  AccessPlan.cpp
  LayoutSearch.cpp
  RegisterLayout.cpp
  SharedLayout.cpp
  LINK MLIRSupport)
