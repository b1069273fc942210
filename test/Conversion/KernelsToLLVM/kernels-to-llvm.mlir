// RUN: tile-opt %s --tile-kernels-to-llvm | FileCheck %s

// CHECK-LABEL: gpu.module @ours
// CHECK: llvm.func @kernel(%{{.*}}: !llvm.ptr, %{{.*}}: f32) attributes {{.*}}nvvm.kernel
// CHECK: llvm.intr.fma
// CHECK: llvm.store
gpu.module @ours attributes {tile.target = "sm_80"} {
  gpu.func @kernel(%out: memref<f32>, %x: f32) kernel {
    %y = math.fma %x, %x, %x : f32
    memref.store %y, %out[] : memref<f32>
    gpu.return
  }
}

// CHECK-LABEL: gpu.module @theirs
// CHECK-NEXT: gpu.func @kernel
gpu.module @theirs {
  gpu.func @kernel() kernel {
    gpu.return
  }
}
