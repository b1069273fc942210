#include "Emitters.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tile;

Int AmpereEmitter::threadId() {
  auto range = LLVM::ConstantRangeAttr::get(builder.getContext(), 32, 0,
                                            int64_t{kernel.warps()} * crew.lanes);
  return {builder, NVVM::ThreadIdXOp::create(builder, builder.getI32Type(), range)};
}

Int AmpereEmitter::blockId() {
  return {builder, NVVM::BlockIdXOp::create(builder, builder.getI32Type())};
}

void AmpereEmitter::annotate(gpu::LaunchFuncOp) {
  function->setAttr(NVVM::NVVMDialect::getReqntidAttrName(), function.getKnownBlockSizeAttr());
  // Without a tile loop there is no one number of resident blocks to plan the registers for.
  if (kernel.schedule.getPiece() || kernel.hasRoles())
    function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                      builder.getI32IntegerAttr(static_cast<int>(kernel.schedule.getBlocks())));
}

Int AmpereEmitter::shuffle(Int value, Int source) {
  return {builder, NVVM::ShflOp::create(builder, value.type(), everyLane(), value, source,
                                        i32(crew.lanes - 1), NVVM::ShflKind::idx, UnitAttr())};
}

Int AmpereEmitter::ballot(Int condition) {
  return {builder, NVVM::VoteSyncOp::create(builder, builder.getI32Type(), everyLane(), condition,
                                            NVVM::VoteSyncKind::ballot)};
}

void AmpereEmitter::synchronize(int) { NVVM::Barrier0Op::create(builder); }

Value AmpereEmitter::exp2(Value x) {
  return LLVM::CallIntrinsicOp::create(builder, x.getType(),
                                       builder.getStringAttr("llvm.nvvm.ex2.approx.ftz"), x)
      .getResult(0);
}

Value AmpereEmitter::reciprocal(Value x) {
  return NVVM::RcpApproxFtzF32Op::create(builder, x.getType(), x);
}

Value AmpereEmitter::saturateToFp8(Value x, Type format) {
  Value pair = NVVM::ConvertF32x2ToF8x2Op::create(
      builder, builder.getI16Type(), x, x, NVVM::FPRoundingMode::RN,
      NVVM::SaturationMode::SATFINITE, /*relu=*/false, format);
  return arith::BitcastOp::create(builder, format, Int(builder, pair).to(builder.getI8Type()));
}

void AmpereEmitter::copyAsync(const GlobalAddress &source, Int destination, VectorType type) {
  Type element = type.getElementType();
  int64_t width = type.getNumElements();
  // Reading no elements fills the destination with zeros.
  Value elements =
      source.inside.isAlwaysTrue() ? Value() : source.inside.select(Int::index(builder, width), 0);
  UnitAttr bypassL1 = width * bytesOf(element) == kVectorBytes ? builder.getUnitAttr() : nullptr;
  nvgpu::DeviceAsyncCopyOp::create(builder, builder.getType<nvgpu::DeviceAsyncTokenType>(),
                                   sharedMemory(element), sharedIndex(destination, element),
                                   source.window, Value(source.offset), builder.getIndexAttr(width),
                                   elements, bypassL1);
}

void AmpereEmitter::commitCopies() { NVVM::CpAsyncCommitGroupOp::create(builder); }

void AmpereEmitter::awaitCopies(int slots, int) {
  NVVM::CpAsyncWaitGroupOp::create(builder, slots);
  synchronize(1);
}

Registers AmpereEmitter::readSpecial(const AccessPlan &plan, Int address, Type element) {
  int matrices = static_cast<int>(plan.registers.front().size() / 2);
  return unpackMatrix(nvgpu::LdMatrixOp::create(
      builder, VectorType::get({matrices, 2}, element), sharedMemory(element),
      sharedIndex(address, element), plan.kind == AccessPlan::Kind::TransposedMatrix, matrices));
}

/// The `nvgpu` ops take a row for each pair of elements, or for each four of one byte.
Value AmpereEmitter::packMatrix(ArrayRef<Value> registers) {
  Type element = registers.front().getType();
  int64_t run = bytesOf(element) == 1 ? 4 : 2;
  auto type = VectorType::get({std::ssize(registers) / run, run}, element);
  Value matrix = ub::PoisonOp::create(builder, type);
  for (int64_t row = 0; row < type.getDimSize(0); ++row)
    matrix = vector::InsertOp::create(builder, pack(registers.slice(run * row, run)), matrix, row);
  return matrix;
}

static SmallVector<Value> pairsOf(ImplicitLocOpBuilder &builder, Value matrix) {
  SmallVector<Value> pairs;
  for (int64_t pair = 0; pair < cast<VectorType>(matrix.getType()).getDimSize(0); ++pair)
    pairs.push_back(builder.createOrFold<vector::ExtractOp>(matrix, pair));
  return pairs;
}

Registers AmpereEmitter::unpackMatrix(Value matrix) {
  Registers registers;
  for (Value pair : pairsOf(builder, matrix)) {
    auto packed = pair.getDefiningOp<vector::FromElementsOp>();
    llvm::append_range(registers, packed ? Registers(packed.getElements()) : unpack(pair));
  }
  return registers;
}

Value AmpereEmitter::toWord(Value pair) {
  return unpack(
      vector::BitCastOp::create(builder, VectorType::get(1, builder.getI32Type()), pair))[0];
}

Value AmpereEmitter::multiply(Value lhs, Value rhs, Value accumulator) {
  const MatrixInstruction &instruction = kernel.instruction();
  std::array<int64_t, 3> shape{instruction.m, instruction.n, instruction.k};
  if (getElementTypeOrSelf(lhs).isF16())
    return nvgpu::MmaSyncOp::create(builder, lhs, rhs, accumulator, ArrayRef(shape));

  // Upstream cannot lower nvgpu.mma.sync on the other floats.
  Type element = getElementTypeOrSelf(lhs);
  auto words = [&](Value matrix) {
    return llvm::map_to_vector(pairsOf(builder, matrix), [&](Value pair) { return toWord(pair); });
  };
  Registers sums = unpackMatrix(accumulator);
  auto type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(), SmallVector<Type>(sums.size(), builder.getF32Type()));
  Value result;
  if (element.isBF16()) {
    result =
        NVVM::MmaOp::create(builder, type, words(lhs), words(rhs), sums, shape, std::nullopt,
                            std::nullopt, std::array{NVVM::MMATypes::bf16, NVVM::MMATypes::bf16},
                            std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  } else {
    // Nor can it translate nvvm.mma.sync on 8-bit floats.
    StringRef format = isa<Float8E5M2Type>(element) ? "e5m2" : "e4m3";
    StringAttr name = builder.getStringAttr("llvm.nvvm.mma.m16n8k32.row.col.f32." + format + "." +
                                            format + ".f32");
    SmallVector<Value> operands = words(lhs);
    operands.append(words(rhs));
    operands.append(sums);
    result = LLVM::CallIntrinsicOp::create(builder, type, name, operands).getResult(0);
  }
  for (auto [index, sum] : llvm::enumerate(sums))
    sum = LLVM::ExtractValueOp::create(builder, result, static_cast<int64_t>(index));
  return packMatrix(sums);
}
