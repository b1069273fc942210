include(StaticLLVM)

add_executable(tile-opt tile-opt.cpp)
add_dependencies(tile-opt TileGenerated)
target_link_libraries(tile-opt PRIVATE
  TileCompiler TileRunTool MLIROptLib MLIRRegisterAllDialects MLIRRegisterAllExtensions
  MLIRRegisterAllPasses)
tile_link_llvm_statically(tile-opt)

# One executable serves both commands, so that a package holds one copy of LLVM.
add_custom_command(TARGET tile-opt POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink tile-opt $<TARGET_FILE_DIR:tile-opt>/tile-run)
