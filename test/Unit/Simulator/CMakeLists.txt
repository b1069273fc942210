set(TILE_TRITON_PYTHON ${Python3_EXECUTABLE} CACHE FILEPATH
    "A Python with Triton 3.6, for the tests that run its kernels in the simulator")

add_tile_unittest(SimulatorTests
  AmdTest.cpp
  BankTest.cpp
  DeviceTest.cpp
  MfmaTest.cpp
  NvidiaTest.cpp
  ProbeTest.cpp
  Rig.cpp
  TritonTest.cpp
  LINK TileSimulator TileUpstream LLVM)
target_compile_definitions(SimulatorTests PRIVATE
  TILE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TILE_TRITON_PYTHON="${TILE_TRITON_PYTHON}")
