include(StaticLLVM)

add_executable(tile-opt tile-opt.cpp)
add_dependencies(tile-opt TileGenerated)
target_link_libraries(tile-opt PRIVATE
  TileCompiler TileRunTool MLIRLspServerLib MLIROptLib MLIRRegisterAllDialects
  MLIRRegisterAllExtensions MLIRRegisterAllPasses)
tile_link_llvm_statically(tile-opt)

# One executable serves every command, so that a package holds one copy of LLVM.
install(TARGETS tile-opt COMPONENT Tools)
foreach(name tile-run tile-lsp-server)
  add_custom_command(TARGET tile-opt POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink tile-opt $<TARGET_FILE_DIR:tile-opt>/${name})
  install(FILES $<TARGET_FILE_DIR:tile-opt>/${name} TYPE BIN COMPONENT Tools)
endforeach()
