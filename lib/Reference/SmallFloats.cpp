#include "SmallFloats.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <map>
#include <mutex>

using namespace mlir;
using namespace mlir::tile;

bool tile::isSmallFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

Value tile::createHostPointer(OpBuilder &builder, Location loc, const void *address) {
  Value bits = arith::ConstantIntOp::create(builder, loc, reinterpret_cast<intptr_t>(address), 64);
  return LLVM::IntToPtrOp::create(builder, loc, builder.getType<LLVM::LLVMPointerType>(), bits);
}

/// The value of each bit pattern of `type`.
static const float *getValueTable(FloatType type) {
  static std::mutex mutex;
  static std::map<const llvm::fltSemantics *, std::vector<float>> tables;
  std::scoped_lock lock(mutex);
  std::vector<float> &table = tables[&type.getFloatSemantics()];
  unsigned width = type.getWidth();
  for (uint64_t bits = table.size(); bits < (uint64_t{1} << width); ++bits)
    table.push_back(APFloat(type.getFloatSemantics(), APInt(width, bits)).convertToFloat());
  return table.data();
}

/// Called by the compiled code.
static uint64_t roundToBits(double value, const llvm::fltSemantics *semantics, int64_t mode) {
  APFloat rounded(value);
  bool inexact = false;
  rounded.convert(*semantics, static_cast<llvm::RoundingMode>(mode), &inexact);
  return rounded.bitcastToAPInt().getZExtValue();
}

static llvm::RoundingMode getRoundingMode(Operation *op) {
  auto truncation = dyn_cast<arith::TruncFOp>(op);
  constexpr auto kDefault = arith::RoundingMode::to_nearest_even;
  switch (truncation ? truncation.getRoundingmode().value_or(kDefault) : kDefault) {
  case arith::RoundingMode::downward:
    return llvm::RoundingMode::TowardNegative;
  case arith::RoundingMode::upward:
    return llvm::RoundingMode::TowardPositive;
  case arith::RoundingMode::toward_zero:
    return llvm::RoundingMode::TowardZero;
  case arith::RoundingMode::to_nearest_away:
    return llvm::RoundingMode::NearestTiesToAway;
  case arith::RoundingMode::to_nearest_even:
    break;
  }
  return llvm::RoundingMode::NearestTiesToEven;
}

static Value toDouble(ImplicitLocOpBuilder &builder, Value value) {
  if (isSmallFloat(value.getType())) {
    auto type = cast<FloatType>(value.getType());
    Value bits = arith::BitcastOp::create(builder, builder.getIntegerType(type.getWidth()), value);
    Value index = arith::ExtUIOp::create(builder, builder.getI64Type(), bits);
    Value table = createHostPointer(builder, builder.getLoc(), getValueTable(type));
    Value entry = LLVM::GEPOp::create(builder, table.getType(), builder.getF32Type(), table, index);
    value = LLVM::LoadOp::create(builder, builder.getF32Type(), entry);
  }
  return value.getType().isF64() ? value
                                 : arith::ExtFOp::create(builder, builder.getF64Type(), value);
}

static Value fromDouble(ImplicitLocOpBuilder &builder, Value value, FloatType type,
                        llvm::RoundingMode mode) {
  if (!isSmallFloat(type))
    return type.isF64() ? value : arith::TruncFOp::create(builder, type, value);
  Location loc = builder.getLoc();
  SmallVector<Value> operands = {
      createHostPointer(builder, loc, reinterpret_cast<const void *>(&roundToBits)), value,
      createHostPointer(builder, loc, &type.getFloatSemantics()),
      arith::ConstantIntOp::create(builder, static_cast<int64_t>(mode), 64)};
  auto calleeType = LLVM::LLVMFunctionType::get(
      builder.getI64Type(), llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  Value wide = LLVM::CallOp::create(builder, calleeType, operands).getResult();
  Value bits = arith::TruncIOp::create(builder, builder.getIntegerType(type.getWidth()), wide);
  return arith::BitcastOp::create(builder, type, bits);
}

static bool computesOnSmallFloats(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
         !isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op) &&
         (llvm::any_of(op->getOperandTypes(), isSmallFloat) ||
          llvm::any_of(op->getResultTypes(), isSmallFloat));
}

void tile::emulateSmallFloats(Operation *root) {
  root->walk([](Operation *op) {
    if (!computesOnSmallFloats(op))
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    SmallVector<Value> wide = op->getOperands();
    for (Value &value : wide)
      if (isa<FloatType>(value.getType()))
        value = toDouble(builder, value);

    if (!isa<arith::ExtFOp, arith::TruncFOp>(op)) {
      Operation *copy = builder.clone(*op);
      copy->setOperands(wide);
      wide = copy->getResults();
      for (Value result : wide)
        if (isa<FloatType>(result.getType()))
          result.setType(builder.getF64Type());
    }

    for (auto [result, value] : llvm::zip_equal(op->getResults(), wide)) {
      auto type = dyn_cast<FloatType>(result.getType());
      result.replaceAllUsesWith(type ? fromDouble(builder, value, type, getRoundingMode(op))
                                     : value);
    }
    op->erase();
  });
}
