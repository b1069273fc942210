// The math ops that have no pattern upstream.
// RUN: tile-run %s --target=sm_80 --device=sim --check
// RUN: tile-run %s --target=gfx942 --device=sim --check
// RUN: sed 's/ to_nearest_even :/ toward_zero :/' %s | not tile-opt --target=sm_80 --emit=ptx 2>&1 | FileCheck %s
// CHECK: error: 'arith.truncf' op expected to round to_nearest_even on a GPU, found toward_zero

!halves = tensor<512xf16>
!floats = tensor<512xf32>

// The factors push some of the values past each end of the normal f16 numbers.
func.func @classify(%x: !halves) -> (tensor<512xi1>, tensor<512xi1>) {
  %tiny = arith.constant dense<1.0e-4> : !halves
  %huge = arith.constant dense<400.0> : !halves
  %small = arith.mulf %x, %tiny : !halves
  %large = arith.mulf %x, %huge : !halves
  %square = arith.mulf %large, %large : !halves
  %normal = math.isnormal %small : !halves
  %infinite = math.isinf %square : !halves
  return %normal, %infinite : tensor<512xi1>, tensor<512xi1>
}

func.func @rotate(%x: !floats) -> !halves {
  %sin, %cos = math.sincos %x : !floats
  %difference = arith.subf %sin, %cos : !floats
  %y = arith.truncf %difference to_nearest_even : !floats to !halves
  return %y : !halves
}
