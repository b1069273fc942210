// RUN: tile-run %s --target=sm_80 --device=sim --check | FileCheck %s
// CHECK: device: simulator of sm_80
// CHECK: product: (tensor<104x32xf16>, tensor<4x32x104xf16>, tensor<4xi32>) -> (tensor<104x104xf32>)
// CHECK: result 0: relative error {{.*}}, ok
// CHECK: silu: (tensor<104xf32>)

// RUN: tile-run %s --target=gfx942 --device=sim --check --entry=product --groups=3,0,66 \
// RUN:   --shape=1:3x32x7 --place=0:offset=1,pad=3 --place=1:transpose --seed=5 \
// RUN:   | FileCheck %s --check-prefix=CHOSEN
// CHOSEN: product: (tensor<69x32xf16>, tensor<3x32x7xf16>, tensor<3xi32>) -> (tensor<69x7xf32>)
// CHOSEN-NEXT: , ok
// CHOSEN-NOT: silu

// RUN: tile-run %s --target=sm_80 --entry=product --counters | FileCheck %s --check-prefix=COUNTS
// COUNTS: mma.m16n8k16.f16: {{[1-9][0-9]*}} instructions
// COUNTS: shared ldmatrix{{.*}} from conflicts

// Bytecode and CRLF, on standard input.
// RUN: tile-opt %s --emit-bytecode | tile-run --target=sm_80 --device=sim --check | FileCheck %s
// RUN: sed 's/$/\r/' %s | tile-run - --target=sm_80 --device=sim --check | FileCheck %s

func.func @product(%x: tensor<?x?xf16>, %w: tensor<?x32x?xf16>, %ends: tensor<?xi32>) -> tensor<?x?xf32> {
  %acc = tile.grouped_gemm %x, %w, %ends : (tensor<?x?xf16>, tensor<?x32x?xf16>, tensor<?xi32>) -> tensor<?x?xf32>
  return %acc : tensor<?x?xf32>
}

func.func @silu(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = tile.silu %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
