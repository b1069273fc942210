set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context)

# These run for every simulated instruction, so they are optimised in every build.
set(hot_sources
  Chip.cpp
  Cluster.cpp
  GlobalMemory.cpp
  Instructions/AmdArithmetic.cpp
  Instructions/AmdMatrix.cpp
  Instructions/AmdMemory.cpp
  Instructions/AmdWave.cpp
  Instructions/Common.cpp
  Instructions/Numbers.cpp
  Instructions/NvidiaArithmetic.cpp
  Instructions/NvidiaBarriers.cpp
  Instructions/NvidiaCopies.cpp
  Instructions/NvidiaMatrix.cpp
  Instructions/NvidiaWarp.cpp
  Lane.cpp
  MBarrier.cpp
  SharedMemory.cpp
  Site.cpp
  Step.cpp)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O2)

# The simulator uses LLVM but not MLIR, so it has no use for the precompiled header.
add_library(TileSimulator STATIC
  ${hot_sources}
  Program.cpp
  Retarget/InlineAssembly.cpp
  Retarget/Retarget.cpp
  Retarget/Simplify.cpp
  Retarget/SiteBuilder.cpp
  Simulator.cpp
  TensorMap.cpp)
target_include_directories(TileSimulator PRIVATE .)
target_link_libraries(TileSimulator PRIVATE TileUpstream LLVM Boost::context)
