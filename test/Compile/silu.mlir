// RUN: tile-opt %s --target=sm_80 --emit=llvm | FileCheck %s --implicit-check-not=phi --implicit-check-not=empty
// RUN: tile-opt %s --target=sm_90a --emit=ptx | FileCheck %s --check-prefix=PTX
// RUN: tile-opt %s --target=gfx942 --emit=asm | FileCheck %s --check-prefix=CDNA

// No branch means no mask and no loop.
// CHECK-LABEL: define {{.*}}_whole_tiles_k0
// CHECK-NOT: {{br |select i1 .* i64|icmp}}
// CHECK: ret void
// PTX: ld.global{{.*}}.v{{4.b32|2.b64}}
// PTX: st.global.v{{4.b32|2.b64}}
// CDNA: buffer_load_dwordx4
// CDNA: buffer_store_dwordx4
func.func @whole_tiles(%x: tensor<1024x1024xbf16>) -> tensor<1024x1024xbf16> {
  %y = tile.silu %x : tensor<1024x1024xbf16>
  return %y : tensor<1024x1024xbf16>
}

// This has no kernel, so nothing is launched.
func.func @empty(%x: tensor<0x256xf16>) -> tensor<0x256xf16> {
  %y = tile.silu %x : tensor<0x256xf16>
  return %y : tensor<0x256xf16>
}
