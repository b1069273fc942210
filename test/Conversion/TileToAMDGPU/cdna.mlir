// DEFINE: %{lower} = --tile-to-workgroups --tile-pad --tile-assign-layouts --tile-pad-shared \
// DEFINE:   --tile-pipeline-loops --tile-specialize-warps --tile-allocate-shared --convert-tile-to-amdgpu
// RUN: tile-opt %s --tile-fuse --tile-bufferize -o %t
// RUN: tile-opt %t --tile-select-schedule=target=gfx942 %{lower} | FileCheck %s --check-prefixes=CHECK,CDNA3
// RUN: tile-opt %t --tile-select-schedule=target=gfx950 %{lower} | FileCheck %s --check-prefixes=CHECK,CDNA4

// CHECK: gpu.func {{.*}} rocdl.flat_work_group_size = "256,256"

// The next step's loads start before this one's arithmetic, and stay there.
// CDNA3: amdgpu.lds_barrier
// CDNA3: amdgpu.raw_buffer_load {{.*}} -> vector<8xf16>
// CDNA3: amdgpu.sched_barrier allow = <none>
// CDNA3: amdgpu.mfma 16x16x16

// Each wave makes four copies a step, and one later step stays in flight.
// CDNA4: rocdl.raw.ptr.buffer.load.lds
// CDNA4: amdgpu.memory_counter_wait load(4) ds(0)
// CDNA4-NEXT: rocdl.s.barrier
// CDNA4: amdgpu.transpose_load
// CDNA4: amdgpu.mfma 16x16x32

// CHECK: amdgpu.raw_buffer_store {{.*}} : vector<4xf32>
// CHECK: gpu.launch_func
func.func @product(%x: tensor<?x512xf16>, %w: tensor<4x512x64xf16>, %ends: tensor<4xi32>) -> tensor<?x64xf32> {
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [64, 64, 64], warps = [2, 2], stages = 3>}
      : (tensor<?x512xf16>, tensor<4x512x64xf16>, tensor<4xi32>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}
