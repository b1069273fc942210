add_executable(tile-shuffle-layouts EXCLUDE_FROM_ALL ShuffleLayouts.cpp)
target_link_libraries(tile-shuffle-layouts PRIVATE TileTarget)
