// RUN: tile-opt %s --tile-select-schedule=target=sm_80 --tile-draw-layouts="rows=2 columns=4" \
// RUN:   -o /dev/null 2>&1 | FileCheck %s --implicit-check-not=remark:

!rows = !tile.fragment<32x32xf32, #tile.registers<register = [32: column 1], lane = [32: row 1], warp = []>>
!plain = !tile.shared<32x32xf32, #tile.banks<row_major>>
!swizzled = !tile.shared<32x32xf32, #tile.banks<row_major swizzle [16, 32, 64]>>

func.func @draw(%blocks: index) {
  tile.launch %blocks attributes {schedule = #tile.schedule<warps = [1, 1]>} {
  ^bb0(%block: index):
    %plain = tile.alloc : !plain
    %tile = tile.read %plain : !plain to !rows
    %swizzled = tile.alloc : !swizzled
    tile.write %tile to %swizzled : !rows to !swizzled
    %again = tile.read %plain : !plain to !rows
  }
  return
}

// CHECK: :11:14: remark: '!tile.shared<32x32xf32, #tile.banks<row_major>>'
// CHECK-NEXT: the first of 32 banks for each 16 bytes, by row and column
// CHECK-NEXT:     0 4 8 12
// CHECK-NEXT: 0 | 0 4 8 12
// CHECK-NEXT: 1 | 0 4 8 12

// CHECK: :12:13: remark: 'tile.read' has conflicts
// CHECK-NEXT: cycles | lane:bank, for each phase of one 16-byte access
// CHECK-NEXT: 8 | 0:0 1:0 2:0 3:0 4:0 5:0 6:0 7:0
// CHECK-NEXT: 8 | 8:0 9:0 10:0

// CHECK: :12:13: remark: '!tile.fragment<32x32xf32
// CHECK-NEXT: thread:register, by row and column
// CHECK-NEXT:       0   1   2   3
// CHECK-NEXT: 0 | 0:0 0:1 0:2 0:3
// CHECK-NEXT: 1 | 1:0 1:1 1:2 1:3

// CHECK: :13:17: remark: {{.*}} swizzle
// CHECK:      0 | 0 4  8 12
// CHECK-NEXT: 1 | 4 0 12  8
