// RUN: tile-opt %s --convert-linalg-to-tile | FileCheck %s --implicit-check-not=math.exp --implicit-check-not=tile.silu

!t = tensor<8x16xf32>

// CHECK-LABEL: @times_sigmoid
// CHECK: tile.silu {{.*}} : f32
func.func @times_sigmoid(%x: !t) -> !t {
  %zero = arith.constant dense<0.0> : !t
  %one = arith.constant dense<1.0> : !t
  %negated = arith.subf %zero, %x : !t
  %exponential = math.exp %negated : !t
  %denominator = arith.addf %exponential, %one : !t
  %sigmoid = arith.divf %one, %denominator : !t
  %y = arith.mulf %sigmoid, %x : !t
  return %y : !t
}

// CHECK-LABEL: @named_ops
// CHECK: tile.silu
func.func @named_ops(%x: !t) -> !t {
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : !t
  %ones = linalg.fill ins(%one : f32) outs(%empty : !t) -> !t
  %negated = linalg.negf ins(%x : !t) outs(%empty : !t) -> !t
  %exponential = linalg.exp ins(%negated : !t) outs(%empty : !t) -> !t
  %denominator = linalg.add ins(%ones, %exponential : !t, !t) outs(%empty : !t) -> !t
  %y = linalg.div ins(%x, %denominator : !t, !t) outs(%empty : !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @one_body
// CHECK: tile.silu {{.*}} : bf16
func.func @one_body(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = linalg.map ins(%x : tensor<?xbf16>) outs(%x : tensor<?xbf16>) (%value: bf16, %unused: bf16) {
    %minus_one = arith.constant -1.0 : bf16
    %one = arith.constant 1.0 : bf16
    %negated = arith.mulf %value, %minus_one : bf16
    %exponential = math.exp %negated : bf16
    %denominator = arith.addf %exponential, %one : bf16
    %silu = arith.divf %value, %denominator : bf16
    linalg.yield %silu : bf16
  }
  return %y : tensor<?xbf16>
}

// A gate of another value is no SiLU, and the function stays as it was.
// CHECK-LABEL: @other_numerator
// CHECK: math.exp {{.*}} : tensor<8x16xf32>
func.func @other_numerator(%x: !t, %z: !t) -> !t {
  %one = arith.constant dense<1.0> : !t
  %negated = arith.negf %x : !t
  %exponential = math.exp %negated : !t
  %denominator = arith.addf %exponential, %one : !t
  %y = arith.divf %z, %denominator : !t
  return %y : !t
}

// CHECK-LABEL: @other_constant
// CHECK: math.exp {{.*}} : tensor<8x16xf32>
func.func @other_constant(%x: !t) -> !t {
  %two = arith.constant dense<2.0> : !t
  %negated = arith.negf %x : !t
  %exponential = math.exp %negated : !t
  %denominator = arith.addf %exponential, %two : !t
  %y = arith.divf %x, %denominator : !t
  return %y : !t
}
