find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(TILE_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# Builds everything that the tests run.
add_custom_target(tile-test-depends)
foreach(tool tile-opt tile-run tile-shuffle-layouts tile-call-time)
  if(TARGET ${tool})
    add_dependencies(tile-test-depends ${tool})
  endif()
endforeach()

# add_tile_unittest(<Name>Tests <source>... LINK <library>...), a GoogleTest program that lit runs.
function(add_tile_unittest name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  if(NOT name MATCHES "Tests$")
    message(FATAL_ERROR "lit finds unit tests by the suffix 'Tests', which '${name}' lacks")
  endif()
  add_executable(${name} EXCLUDE_FROM_ALL ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE GTest::gtest_main ${ARG_LINK})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/Unit)
  add_dependencies(tile-test-depends ${name})
endfunction()

add_subdirectory(StandIns)
add_subdirectory(Unit)

add_custom_target(check-tile
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run_lit.py
          ${TILE_LIT} ${CMAKE_CURRENT_BINARY_DIR}
  USES_TERMINAL)
add_dependencies(check-tile tile-test-depends)
