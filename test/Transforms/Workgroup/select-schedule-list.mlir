// RUN: tile-opt %s --tile-fuse --tile-bufferize '--tile-select-schedule=target=sm_90a list' -o %t 2> %t.remark
// RUN: cat %t.remark %t | FileCheck %s

// The given fields leave two candidates, and the first is the pick.
// CHECK: remark: estimated cycles of each legal schedule
// CHECK-NEXT: {{^[0-9]+}} [[FASTEST:#tile.schedule<tile = \[128, 128, 64\].* deal = queue.*>]]
// CHECK-NEXT: {{^[0-9]+}} #tile.schedule<tile = [128, 128, 64], {{.*}} deal = rounds
// CHECK: the fastest of 2 legal candidates{{.*}} schedule = [[FASTEST]]
func.func @product(%x: tensor<?x4096xf16>, %w: tensor<64x4096x4096xf16>, %ends: tensor<64xi32>) -> tensor<?x4096xf32> {
  %y = tile.grouped_gemm %x, %w, %ends
      {schedule = #tile.schedule<tile = [128, 128, 64], warps = [1, 4], turns = 2, cluster = 1>}
      : (tensor<?x4096xf16>, tensor<64x4096x4096xf16>, tensor<64xi32>) -> tensor<?x4096xf32>
  return %y : tensor<?x4096xf32>
}
