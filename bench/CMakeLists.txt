add_executable(tile-shuffle-layouts EXCLUDE_FROM_ALL ShuffleLayouts.cpp)
target_link_libraries(tile-shuffle-layouts PRIVATE TileTarget)

add_executable(tile-call-time EXCLUDE_FROM_ALL CallTime.cpp)
target_link_libraries(tile-call-time PRIVATE TileCRuntime)
