// Products whose operands pass through registers: read a step of K, and multiply every pair.

#include "tile/Conversion/KernelEmitter.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <map>

using namespace mlir;
using namespace mlir::tile;

/// Does an instruction's work with scalar multiply-adds, in the order of K.
static void multiplyScalars(ImplicitLocOpBuilder &builder, const MatrixInstruction &instruction,
                            ArrayRef<Value> lhs, ArrayRef<Value> rhs, MutableArrayRef<Value> sums) {
  auto byPosition = [](ArrayRef<Value> values, const RegisterLayout &layout) {
    std::map<Point, Value> map;
    for (auto [number, value] : llvm::enumerate(values))
      map[locate(layout.registers, static_cast<int>(number))] = value;
    return map;
  };
  std::map<Point, Value> a = byPosition(lhs, instruction.lhs), b = byPosition(rhs, instruction.rhs);
  for (int k = 0; k < instruction.k; ++k)
    for (auto [number, sum] : llvm::enumerate(sums)) {
      auto [row, column] = locate(instruction.accumulator.registers, static_cast<int>(number));
      sum = math::FmaOp::create(builder, a[{row, k}], b[{k, column}], sum);
    }
}

void KernelEmitter::emitMma(MmaOp op) {
  MmaTiling tiling = kernel.tiling(op);
  const MatrixInstruction &instruction = *tiling.instruction;
  bool isScalar = instruction.kind == MatrixInstruction::Kind::Scalar;
  auto [alongRows, alongColumns] = tiling.repeats();
  int64_t neededRows =
      op.getRows() ? getConstantIntValue(op.getRows()).value_or(INT32_MAX) : INT32_MAX;

  // The registers of instruction number `index`, which come in runs of one layout's length.
  auto part = [](MutableArrayRef<Value> registers, const RegisterLayout &layout, int index) {
    size_t length = count(layout.registers);
    return registers.slice(index * length, length);
  };
  auto packAll = [&](Registers &registers, const RegisterLayout &layout) {
    SmallVector<Value> packed;
    for (Value &value : registers)
      if (isScalar && !value.getType().isF32())
        value = arith::ExtFOp::create(builder, builder.getF32Type(), value);
    for (int i = 0; !isScalar && i < std::ssize(registers) / count(layout.registers); ++i)
      packed.push_back(packMatrix(part(registers, layout, i)));
    return packed;
  };

  auto readLhs = sharedReader(op.getLhs(), operandAccess(kernel, op, /*isLhs=*/true));
  auto readRhs = sharedReader(op.getRhs(), operandAccess(kernel, op, /*isLhs=*/false));
  Registers sums = fragments[op.getAccumulator()];
  if (op.getAfresh()) {
    Value zero = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
    for (Value &sum : sums)
      sum = arith::SelectOp::create(builder, scalar(op.getAfresh()), zero, sum);
  }
  SmallVector<Value> packedSums = packAll(sums, instruction.accumulator);
  for (int k = 0; k < op.getLhs().getType().getColumns(); k += tiling.depth()) {
    Registers lhs = readLhs({0, k}), rhs = readRhs({k, 0});
    SmallVector<Value> packedLhs = packAll(lhs, instruction.lhs),
                       packedRhs = packAll(rhs, instruction.rhs);
    for (int step = 0; step < tiling.kPack; ++step)
      for (int column = 0; column < alongColumns; ++column)
        for (int row = 0; row < alongRows && int64_t{row} * tiling.granule()[kRow] < neededRows;
             ++row) {
          int a = row * tiling.kPack + step, b = column * tiling.kPack + step,
              c = column * alongRows + row;
          if (isScalar)
            multiplyScalars(builder, instruction, part(lhs, instruction.lhs, a),
                            part(rhs, instruction.rhs, b), part(sums, instruction.accumulator, c));
          else if (tiling.exchanged)
            packedSums[c] = multiply(packedRhs[b], packedLhs[a], packedSums[c]);
          else
            packedSums[c] = multiply(packedLhs[a], packedRhs[b], packedSums[c]);
        }
  }
  for (auto [index, packed] : llvm::enumerate(packedSums))
    llvm::copy(unpackMatrix(packed),
               part(sums, instruction.accumulator, static_cast<int>(index)).begin());
  fragments[op] = std::move(sums);
}
