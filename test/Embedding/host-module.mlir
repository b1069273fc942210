// The pipeline changes only what is its own, whether or not functions are lowered in parallel.

// RUN: tile-opt %s --allow-unregistered-dialect --tile-pipeline=target=gfx942 -o %t.threads
// RUN: tile-opt %s --allow-unregistered-dialect --tile-pipeline=target=gfx942 --mlir-disable-threading -o %t.serial
// RUN: cmp %t.threads %t.serial
// RUN: FileCheck %s < %t.threads
// RUN: tile-opt %s --allow-unregistered-dialect | sed -n '/"host.begin"/,/"host.end"/p' > %t.before
// RUN: sed -n '/"host.begin"/,/"host.end"/p' %t.threads | diff %t.before -
// RUN: grep -c func.func %t.before | grep -x 6

// The named stages add up to the pipeline.
// RUN: tile-opt %s --allow-unregistered-dialect --tile-tensor-stage --tile-workgroup-stage=target=gfx942 \
// RUN:   --tile-thread-stage=target=gfx942 --tile-host-stage | cmp %t.threads -

// Linking an HSACO leaves the host's command-line options as they were.
// RUN: tile-opt %s --allow-unregistered-dialect --tile-pipeline=target=gfx942 --mlir-print-op-generic | grep -q '"gpu.binary"'

!t = tensor<16x16xf32>

"host.begin"() : () -> ()

func.func private @declared(!t) -> !t

func.func @elementwise_only(%x: !t) -> !t {
  %unused = arith.constant 1 : i32
  %y = math.exp %x : !t
  return %y : !t
}

func.func @unknown_op_on_tensors(%x: !t) -> !t {
  %y = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  %z = "host.softmax"(%y) : (!t) -> !t
  return %z : !t
}

func.func private @called(%x: !t) -> !t {
  %y = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

func.func @caller(%x: !t) -> !t {
  %y = call @called(%x) : (!t) -> !t
  return %y : !t
}

func.func @integers(%x: memref<4x4xi32>, %y: memref<4x4xi32>) {
  linalg.matmul ins(%x, %x : memref<4x4xi32>, memref<4x4xi32>) outs(%y : memref<4x4xi32>)
  return
}

gpu.module @own_kernels {
  gpu.func @own() kernel {
    %unused = arith.constant 1 : i32
    %repeated = arith.constant 1 : i32
    gpu.return
  }
}

"host.end"() : () -> ()

// CHECK: gpu.binary @tile_on_tensors
// CHECK-LABEL: func @on_tensors(%arg0: memref<16x16xf32>, %arg1: memref<16x16xf32>
// CHECK: gpu.launch_func @tile_on_tensors::
func.func @on_tensors(%x: !t) -> !t {
  %y = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func @on_memrefs(
// CHECK: "host.before"
// CHECK: gpu.launch_func @tile_on_memrefs::
// CHECK: %[[STATUS:.*]] = "host.after"
// CHECK: return %[[STATUS]]
func.func @on_memrefs(%x: memref<16x16xf32>, %y: memref<16x16xf32>) -> i32 {
  "host.before"(%x) : (memref<16x16xf32>) -> ()
  linalg.matmul ins(%x, %x : memref<16x16xf32>, memref<16x16xf32>) outs(%y : memref<16x16xf32>)
  %status = "host.after"(%y) : (memref<16x16xf32>) -> i32
  return %status : i32
}
