// Text, CRLF, bytecode and standard input give the same code.
// DEFINE: %{compile} = tile-opt --target=gfx942 --emit=hsaco
// RUN: %{compile} %s -o %t.text
// RUN: sed 's/$/\r/' %s > "%t with spaces.mlir" && %{compile} "%t with spaces.mlir" | cmp - %t.text
// RUN: tile-opt %s --emit-bytecode -o %t.bytecode && %{compile} %t.bytecode | cmp - %t.text
// RUN: cat %s | %{compile} - | cmp - %t.text

// So does a program that is already part of the way down.
// RUN: tile-opt %s --tile-fuse --tile-bufferize --tile-select-schedule=target=gfx942 \
// RUN:   --tile-to-workgroups | %{compile} | cmp - %t.text

// Any name becomes one that assemblers take, and names that then collide stay apart.
// RUN: tile-opt %s --target=sm_80 --emit=ptx | FileCheck %s
// RUN: %if ptxas %{ tile-opt %s --target=sm_80 --emit=cubin -o %t.cubin %}
// RUN: tile-run %s --target=sm_80 --device=sim --check
// CHECK: .entry tile_a_b___c_k0
// CHECK: .entry tile_a_b___c_{{[0-9]+}}_k0

func.func @"a b;\0A\22c"(%x: tensor<64xf16>) -> tensor<64xf16> {
  %y = tile.silu %x : tensor<64xf16>
  return %y : tensor<64xf16>
}

func.func @"a/b$(%c"(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = tile.silu %x : tensor<64xf32>
  return %y : tensor<64xf32>
}
