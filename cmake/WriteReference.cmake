# Writes a Markdown page into OUTPUT for each .td file of ops, passes, attributes or types.
# usage: cmake -DTABLEGEN=<mlir-tblgen> -DMLIR_INCLUDE=<folder> -DOUTPUT=<folder> -P <this file>

set(root ${CMAKE_CURRENT_LIST_DIR}/../include)
file(MAKE_DIRECTORY ${OUTPUT})

function(write_pages pattern generator)
  file(GLOB_RECURSE sources RELATIVE ${root} ${root}/${pattern})
  foreach(source ${sources})
    execute_process(COMMAND ${TABLEGEN} ${generator} -I . -I ${MLIR_INCLUDE} ${source}
      WORKING_DIRECTORY ${root} OUTPUT_VARIABLE page COMMAND_ERROR_IS_FATAL ANY)
    # The generator links to the source as if it were in LLVM's repository.
    string(REGEX REPLACE "\\[source\\]\\([^)]*\\)\n" "" page "${page}")
    cmake_path(GET source STEM name)
    string(REGEX REPLACE "([a-z])([A-Z].*)" "\\1 \\2" title ${name})
    file(WRITE ${OUTPUT}/${name}.md
      "# ${title}\n\nThe `tile-docs` target generates this page from `include/${source}`.\n\n${page}")
  endforeach()
endfunction()

write_pages(*Ops.td -gen-op-doc)
write_pages(*Passes.td -gen-pass-doc)
write_pages(*Attrs.td -gen-attrdef-doc)
write_pages(TileTypes.td -gen-typedef-doc)
