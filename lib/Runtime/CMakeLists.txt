# The runtime holds no LLVM, so it is a plain library.
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)

add_library(TileRuntime STATIC
  CudaGpu.cpp
  Executable.cpp
  Files.cpp
  Gpu.cpp
  HipGpu.cpp
  KernelCache.cpp
  Launch.cpp
  Process.cpp
  Serialization.cpp
  TensorView.cpp
  Types.cpp
  Validation.cpp)
target_link_libraries(TileRuntime
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads ${CMAKE_DL_LIBS})
# Every call of a kernel passes through these, in debug builds too.
set_source_files_properties(CudaGpu.cpp Executable.cpp HipGpu.cpp Launch.cpp TensorView.cpp
  PROPERTIES COMPILE_OPTIONS -O2)
