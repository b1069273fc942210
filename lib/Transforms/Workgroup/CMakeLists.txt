add_tile_library(TileWorkgroupTransforms
  AllocateShared.cpp
  AssignLayouts.cpp
  ConsumerLoop.cpp
  DrawLayouts.cpp
  InsertBarriers.cpp
  Pad.cpp
  PadShared.cpp
  PipelineLoops.cpp
  SpecializeWarps.cpp
  TrimRows.cpp
  LINK TileAnalysis TileSchedule TileToWorkgroups MLIRPass MLIRUBDialect)
