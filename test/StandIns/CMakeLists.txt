# Libraries with the drivers' names, which record what they are asked and run nothing.
function(add_stand_in target source name version)
  add_library(${target} SHARED EXCLUDE_FROM_ALL ${source})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
  target_include_directories(${target} INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
  # Nothing refers to the driver's functions until the runtime looks them up.
  target_link_options(${target} INTERFACE LINKER:--no-as-needed)
  add_dependencies(tile-test-depends ${target})
endfunction()

add_stand_in(TileHipStandIn Hip.cpp amdhip64 6)

# This one is built on the real header, so it checks the runtime's own declarations.
find_path(TILE_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(TILE_CUDA_INCLUDE_DIR)
  add_stand_in(TileCudaStandIn Cuda.cpp cuda 1)
  target_include_directories(TileCudaStandIn SYSTEM PRIVATE ${TILE_CUDA_INCLUDE_DIR})
endif()
