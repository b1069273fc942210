// Exact conversions between f32 and the four 8-bit formats. They round to nearest even.

#include "tile/Conversion/KernelEmitter.h"

#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

constexpr int kF32Mantissa = 23, kF32Bias = 127, kF32Infinity = 0x7F800000, kF32NaN = 0x7FC00000;
constexpr int kSignBit = 0x80;

namespace {

class Format {
public:
  Format(ImplicitLocOpBuilder &builder, FloatType type)
      : builder(builder), type(type), semantics(type.getFloatSemantics()),
        mantissa(static_cast<int>(type.getFPMantissaWidth()) - 1),
        bias(1 - APFloat::semanticsMinExponent(semantics)),
        largest(static_cast<int>(APFloat::getLargest(semantics).bitcastToAPInt().getZExtValue())) {}

  Value widen(Value narrow) {
    Int code = Int(builder, arith::BitcastOp::create(builder, builder.getI8Type(), narrow)).toI32();
    Int magnitude = code % kSignBit;
    // Multiplying moves the exponent, and normalises a subnormal number on the way.
    Int bits = bitsOf(
        arith::MulFOp::create(builder, floatOf(magnitude * dropped()), power(kF32Bias - bias)));
    Int isNaN = unsignedZero() ? code.equals(kSignBit) : magnitude > largest;
    bits = isNaN.select(bits.like(kF32NaN), bits);
    if (APFloat::semanticsHasInf(semantics))
      bits = magnitude.equals(largest + 1).select(bits.like(kF32Infinity), bits);
    return floatOf(bits | code / kSignBit * INT32_MIN);
  }

  Value narrow(Value wide) {
    Int bits = bitsOf(wide), magnitude = bits & INT32_MAX;
    Int normal = (magnitude + (dropped() / 2 - 1) + magnitude / dropped() % 2) / dropped() -
                 ((kF32Bias - bias) << mantissa);
    // Next to this number, an f32's last bit is worth the smallest subnormal, so adding it rounds.
    Value anchor = power(kF32Mantissa + 1 - bias - mantissa);
    Int subnormal =
        bitsOf(arith::AddFOp::create(builder, floatOf(magnitude), anchor)) - bitsOf(anchor);
    Int code = (magnitude < bitsOf(power(1 - bias))).select(subnormal, normal).min(largest + 1);
    // One past the largest is infinity in e5m2, and NaN in the others.
    if (APFloat::semanticsHasInf(semantics))
      code = (magnitude > kF32Infinity).select(code.like(kSignBit - 1), code);
    Int sign = (bits < 0).select(code.like(kSignBit), 0);
    code = code | (unsignedZero() ? code.equals(0).select(code, sign) : sign);
    return arith::BitcastOp::create(builder, type, code.to(builder.getI8Type()));
  }

private:
  /// The FNUZ formats spend the code of -0 on NaN.
  bool unsignedZero() const { return largest == kSignBit - 1; }
  /// What the format's last bit is worth in an f32's bits.
  int64_t dropped() const { return 1 << (kF32Mantissa - mantissa); }

  Value power(int exponent) {
    return arith::ConstantOp::create(builder, builder.getF32FloatAttr(std::ldexp(1.0F, exponent)));
  }
  Int bitsOf(Value number) {
    return {builder, builder.createOrFold<arith::BitcastOp>(builder.getI32Type(), number)};
  }
  Value floatOf(Int bits) { return arith::BitcastOp::create(builder, builder.getF32Type(), bits); }

  ImplicitLocOpBuilder &builder;
  FloatType type;
  const llvm::fltSemantics &semantics;
  int mantissa, bias, largest;
};

} // namespace

static FloatType fp8Type(Value value) {
  bool isFp8 = isa<Float8E4M3FNType, Float8E5M2Type, Float8E4M3FNUZType, Float8E5M2FNUZType>(
      value.getType());
  return isFp8 ? cast<FloatType>(value.getType()) : nullptr;
}

/// If the op rounds `min(max(x, -largest), largest)` to an OCP format, gives the f32 `x`.
static Value unclampedInput(arith::TruncFOp op) {
  if (!isa<Float8E4M3FNType, Float8E5M2Type>(op.getType()) || !op.getIn().getType().isF32())
    return nullptr;
  Value x;
  APFloat low(0.0F), high(0.0F);
  if (!matchPattern(op.getIn(),
                    m_Op<arith::MinimumFOp>(
                        m_Op<arith::MaximumFOp>(matchers::m_Any(&x), m_ConstantFloat(&low)),
                        m_ConstantFloat(&high))))
    return nullptr;
  double largest = APFloat::getLargest(fp8Type(op).getFloatSemantics()).convertToDouble();
  return low.isExactlyValue(-largest) && high.isExactlyValue(largest) ? x : nullptr;
}

void mlir::tile::expandFp8Casts(Block &body, const Target &target) {
  for (Operation &op : llvm::make_early_inc_range(body)) {
    ImplicitLocOpBuilder builder(op.getLoc(), &op);
    Type f32 = builder.getF32Type();
    Value result;
    if (auto extension = dyn_cast<arith::ExtFOp>(op); extension && fp8Type(extension.getIn())) {
      result = Format(builder, fp8Type(extension.getIn())).widen(extension.getIn());
      if (extension.getType().isF64())
        result = arith::ExtFOp::create(builder, extension.getType(), result);
      else if (extension.getType() != f32)
        result = arith::TruncFOp::create(builder, extension.getType(), result);
    }
    // From f64 by way of f32 would round twice.
    if (auto truncation = dyn_cast<arith::TruncFOp>(op);
        truncation && fp8Type(truncation) && !truncation.getIn().getType().isF64()) {
      if (Value x = unclampedInput(truncation); x && target.saturatesToFp8) {
        truncation.getInMutable().set(x);
        continue;
      }
      Value wide = truncation.getIn();
      result =
          Format(builder, fp8Type(truncation))
              .narrow(wide.getType() == f32 ? wide : arith::ExtFOp::create(builder, f32, wide));
    }
    if (result) {
      op.getResult(0).replaceAllUsesWith(result);
      op.erase();
    }
  }
}
