find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The package is importable from <build>/python, where its Python files are links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tile_mlir)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS tile_mlir/*.py tile_mlir/*.pyi tile_mlir/py.typed)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)

nanobind_add_module(TilePython STABLE_ABI NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS
  native/Calls.cpp native/Extension.cpp native/Module.cpp)
target_link_libraries(TilePython PRIVATE TileRuntime)
target_link_options(TilePython PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(TilePython PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
# Every call of a kernel passes through these, in debug builds too.
get_target_property(libraries TilePython LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX "^nanobind")
foreach(target TilePython ${libraries})
  target_compile_options(${target} PRIVATE -O2)
endforeach()

install(TARGETS TilePython DESTINATION tile_mlir COMPONENT Python EXCLUDE_FROM_ALL)
if(TARGET tile-opt)
  install(TARGETS tile-opt DESTINATION tile_mlir/bin COMPONENT Python EXCLUDE_FROM_ALL)
endif()
