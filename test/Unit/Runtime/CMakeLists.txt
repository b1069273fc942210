add_tile_unittest(RuntimeTests
  ExecutableTest.cpp GpuTest.cpp KernelCacheTest.cpp SerializationTest.cpp TensorViewTest.cpp
  LINK TileRuntime TileHipStandIn $<TARGET_NAME_IF_EXISTS:TileCudaStandIn>)
target_compile_definitions(RuntimeTests PRIVATE HAVE_CUDA_STAND_IN=$<TARGET_EXISTS:TileCudaStandIn>)

add_tile_unittest(HarnessTests HarnessTest.cpp LINK TileHarness)
