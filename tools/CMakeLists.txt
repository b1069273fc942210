add_subdirectory(plugin)
add_subdirectory(tile-opt)
