# The rules of `cmake --install`, for the components Runtime and Compiler.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/TileMLIR)

# Installs a library, and those of this project that it links, as TileMLIR::<name without "Tile">.
function(tile_export component target)
  get_target_property(exported ${target} EXPORT_NAME)
  if(exported)
    return()
  endif()
  string(REGEX REPLACE "^Tile" "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS ${target} EXPORT ${component} COMPONENT ${component}
          LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  get_target_property(dependencies ${target} LINK_LIBRARIES)
  list(FILTER dependencies INCLUDE REGEX "^Tile")
  foreach(dependency ${dependencies})
    tile_export(${component} ${dependency})
  endforeach()
endfunction()

target_compile_features(TileRuntime INTERFACE cxx_std_20)
target_compile_features(TileUpstream INTERFACE cxx_std_20)
tile_export(Runtime TileCRuntime)
tile_export(Compiler TileCCompiler)
tile_export(Compiler TilePlugin)
foreach(component Runtime Compiler)
  install(EXPORT ${component} NAMESPACE TileMLIR:: FILE TileMLIR${component}Targets.cmake
          DESTINATION ${package_dir} COMPONENT ${component})
endforeach()

set(headers ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tile/Runtime DESTINATION ${headers}/tile COMPONENT Runtime)
install(FILES include/tile-c/HostCalls.h include/tile-c/Runtime.h DESTINATION ${headers}/tile-c
        COMPONENT Runtime)
install(FILES include/tile-c/Compiler.h DESTINATION ${headers}/tile-c COMPONENT Compiler)
install(DIRECTORY include/tile ${PROJECT_BINARY_DIR}/include/tile DESTINATION ${headers}
        COMPONENT Compiler FILES_MATCHING REGEX "\\.(h|td|h\\.inc)$"
        REGEX "/(CMakeFiles|Reference|Runtime|Simulator|Tools)$" EXCLUDE)

configure_file(cmake/TileMLIRConfig.cmake.in TileMLIRConfig.cmake @ONLY)
write_basic_package_version_file(TileMLIRConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/TileMLIRConfig.cmake
              ${PROJECT_BINARY_DIR}/TileMLIRConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT Runtime)
install(FILES LICENSE TYPE DOC COMPONENT Runtime)
