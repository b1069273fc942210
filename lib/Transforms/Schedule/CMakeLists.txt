add_tile_library(TileSchedule
  CostModel.cpp
  ProductSchedule.cpp
  SelectSchedule.cpp
  StreamingSchedule.cpp
  LINK TileAnalysis MLIRAsmParser MLIRPass)
