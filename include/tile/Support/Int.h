// Integer arithmetic that builds IR, so that `row * stride + column` reads as it is written.

#ifndef TILE_SUPPORT_INT_H
#define TILE_SUPPORT_INT_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::tile {

/// An integer or index value, with the builder that its operators use. Constants fold. Division is
/// unsigned, and comparisons are signed and give an i1.
class Int {
public:
  Int(ImplicitLocOpBuilder &builder, Value value) : builder(&builder), value(value) {}

  static Int constant(ImplicitLocOpBuilder &builder, Type type, int64_t number) {
    return {builder, arith::ConstantOp::create(builder, builder.getIntegerAttr(type, number))};
  }
  static Int index(ImplicitLocOpBuilder &builder, int64_t number) {
    return constant(builder, builder.getIndexType(), number);
  }
  static Int i32(ImplicitLocOpBuilder &builder, int64_t number) {
    return constant(builder, builder.getI32Type(), number);
  }
  static Int boolean(ImplicitLocOpBuilder &builder, bool truth) {
    return {builder, arith::ConstantOp::create(builder, builder.getBoolAttr(truth))};
  }

  operator Value() const { return value; } // NOLINT(google-explicit-constructor)
  Type type() const { return value.getType(); }

  /// A constant of the same type.
  Int like(int64_t number) const { return constant(*builder, type(), number); }
  std::optional<int64_t> known() const { return getConstantIntValue(value); }
  bool isAlwaysTrue() const { return known().value_or(0) != 0; }
  bool isAlwaysFalse() const { return known() == 0; }

  /// Widening takes the value as not negative.
  Int to(Type other) const {
    if (type() == other)
      return *this;
    if (type().isIndex() || other.isIndex())
      return make<arith::IndexCastUIOp>(other, value);
    if (other.getIntOrFloatBitWidth() < type().getIntOrFloatBitWidth())
      return make<arith::TruncIOp>(other, value);
    return make<arith::ExtUIOp>(other, value);
  }
  Int toIndex() const { return to(builder->getIndexType()); }
  Int toI32() const { return to(builder->getI32Type()); }
  Int toI64() const { return to(builder->getI64Type()); }

  /// The second operand of an operator: a value of the same type, or a number.
  struct Operand {
    Operand(Int other) : value(other.value) {}  // NOLINT(google-explicit-constructor)
    Operand(int64_t number) : number(number) {} // NOLINT(google-explicit-constructor)
    Value value;
    int64_t number = 0;
  };

  Int operator+(Operand other) const { return make<arith::AddIOp>(value, get(other)); }
  Int operator-(Operand other) const { return make<arith::SubIOp>(value, get(other)); }
  Int operator*(Operand other) const { return make<arith::MulIOp>(value, get(other)); }
  Int operator/(Operand other) const { return make<arith::DivUIOp>(value, get(other)); }
  Int operator%(Operand other) const { return make<arith::RemUIOp>(value, get(other)); }
  Int operator&(Operand other) const { return make<arith::AndIOp>(value, get(other)); }
  Int operator|(Operand other) const { return make<arith::OrIOp>(value, get(other)); }
  Int operator^(Operand other) const { return make<arith::XOrIOp>(value, get(other)); }
  Int min(Operand other) const { return make<arith::MinSIOp>(value, get(other)); }
  Int max(Operand other) const { return make<arith::MaxSIOp>(value, get(other)); }
  Int operator<(Operand other) const { return compare(arith::CmpIPredicate::slt, other); }
  Int operator<=(Operand other) const { return compare(arith::CmpIPredicate::sle, other); }
  Int operator>(Operand other) const { return compare(arith::CmpIPredicate::sgt, other); }
  Int operator>=(Operand other) const { return compare(arith::CmpIPredicate::sge, other); }
  Int equals(Operand other) const { return compare(arith::CmpIPredicate::eq, other); }
  Int operator!() const { return *this ^ boolean(*builder, true); }

  /// Promises that nothing remains, so that the division cancels against a later product.
  Int exactDiv(Operand other) const {
    return make<arith::DivUIOp>(value, get(other), /*isExact=*/true);
  }

  Int ceilDiv(Operand other) const {
    Int divisor(*builder, get(other));
    return (*this + (divisor - 1)) / divisor;
  }

  /// What this is the sum of, from left to right.
  std::vector<Int> terms() const {
    auto sum = value.getDefiningOp<arith::AddIOp>();
    if (!sum)
      return {*this};
    std::vector<Int> all = Int(*builder, sum.getLhs()).terms();
    llvm::append_range(all, Int(*builder, sum.getRhs()).terms());
    return all;
  }

  /// Of an i1: the first value if it is set, and else the second.
  Int select(Int ifSet, Operand otherwise) const {
    return make<arith::SelectOp>(value, ifSet.value, ifSet.get(otherwise));
  }

private:
  Value get(Operand operand) const { return operand.value ? operand.value : like(operand.number); }

  Int compare(arith::CmpIPredicate predicate, Operand other) const {
    return make<arith::CmpIOp>(predicate, value, get(other));
  }

  template <typename Op, typename... Args>
  Int make(Args... args) const {
    return {*builder, builder->createOrFold<Op>(args...)};
  }

  ImplicitLocOpBuilder *builder;
  Value value;
};

} // namespace mlir::tile

#endif // TILE_SUPPORT_INT_H
