add_library(TilePlugin MODULE Plugin.cpp)
add_dependencies(TilePlugin TileGenerated)
# The plugin must use the registries of the mlir-opt that loads it. The shared MLIR and LLVM come
# first, so the linker takes nothing from the archives that our libraries name.
target_link_libraries(TilePlugin PRIVATE MLIR LLVM TileCompiler)
target_link_options(TilePlugin PRIVATE -fuse-ld=lld LINKER:--gc-sections,--no-undefined)
target_compile_definitions(TilePlugin PRIVATE TILE_VERSION="${PROJECT_VERSION}")
set_target_properties(TilePlugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
