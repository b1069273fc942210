#include "Wgmma.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile;

/// A descriptor counts in units of so many bytes, and an instruction takes a slice of so many.
constexpr int kUnit = 16, kSliceBytes = 32;
constexpr int kAddressMask = 0x3FFFF;

/// Divides a sum term by term, which leaves ptxas a shorter chain between a wait and its products.
static Int divideTerms(ImplicitLocOpBuilder &builder, Int sum, int64_t unit) {
  Int quotient = sum.like(0);
  for (Int term : sum.terms()) {
    auto product = Value(term).getDefiningOp<arith::MulIOp>();
    int64_t factor = product ? getConstantIntValue(product.getRhs()).value_or(1) : 1;
    quotient = quotient + (factor % unit == 0 ? Int(builder, product.getLhs()) * (factor / unit)
                                              : term / unit);
  }
  return quotient;
}

Descriptor::Descriptor(ImplicitLocOpBuilder &builder, const SharedTile &tile, int depthDim,
                       Int start, Int offset)
    : tile(tile), depthDim(depthDim),
      units((start & kAddressMask) / kUnit + divideTerms(builder, offset, kUnit)) {}

int Descriptor::unitsTo(int side, int64_t slice) const {
  int depth = static_cast<int>(slice) * kSliceBytes / tile.elementBytes;
  return (depthDim == kRow ? tile.orderedOffset(depth, side) : tile.orderedOffset(side, depth)) /
         kUnit;
}

Value Descriptor::at(int side, Int slice) const {
  // From one panel to the next, which only a transposed operand crosses in one instruction.
  int leading = isContiguousInDepth() ? 1 : tile.panelBytes() / kUnit;
  Int low = units + (unitsTo(side, slice.known().value_or(0)) + (leading << 16));
  if (!slice.known())
    low = low + slice * unitsTo(0, 1);
  uint64_t eightLines = 8 * tile.lineBytes() / kUnit;
  // 1, 2 and 3 stand for swizzles of 128, 64 and 32 bytes.
  uint64_t swizzle = 4 - tile.layout.swizzle.size();
  return low.toI64() | static_cast<int64_t>(eightLines << 32 | swizzle << 62);
}

static StringRef formatOf(Type element) {
  if (element.getIntOrFloatBitWidth() == 16)
    return element.isF16() ? "f16" : "bf16";
  return isa<Float8E5M2Type>(element) ? "e5m2" : "e4m3";
}

/// `nvvm.wgmma.mma_async` cannot leave `adds` until the kernel runs.
void Wgmmas::issue(ImplicitLocOpBuilder &builder, Int slice, Int adds,
                   MutableArrayRef<Value> sums) const {
  size_t count = sums.size() / parts;
  unsigned elementBytes = element.getIntOrFloatBitWidth() / 8;
  auto numbers = llvm::map_to_vector(llvm::seq(count), [](size_t i) { return std::to_string(i); });
  std::string text = llvm::formatv(
      "wgmma.mma_async.sync.aligned.m64n{0}k{1}.f32.{2}.{2} {{${3}}, ${4}, ${5}, ${6}, 1, 1",
      2 * count, kSliceBytes / elementBytes, formatOf(element), llvm::join(numbers, ", $"),
      2 * count, 2 * count + 1, 2 * count + 2);
  if (elementBytes > 1)
    for (const Descriptor *operand : {&first, &second})
      text += operand->isContiguousInDepth() ? ", 0" : ", 1";
  std::string constraints =
      llvm::formatv("{0},{1},l,l,b", llvm::join(SmallVector<StringRef>(count, "=f"), ","),
                    llvm::join(numbers, ","));
  auto type = LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                               SmallVector<Type>(count, builder.getF32Type()));

  for (int part = 0; part < parts; ++part) {
    MutableArrayRef<Value> own = sums.slice(part * count, count);
    auto operands = llvm::to_vector_of<Value>(own);
    operands.append({first.at(part * pitch, slice), second.at(0, slice), adds | (slice > 0)});
    Value results = LLVM::InlineAsmOp::create(builder, type, operands, text + ";", constraints,
                                              /*has_side_effects=*/true, /*is_align_stack=*/false,
                                              LLVM::TailCallKind::None, nullptr, nullptr)
                        .getRes();
    for (auto [index, sum] : llvm::enumerate(own))
      sum = LLVM::ExtractValueOp::create(builder, results, static_cast<int64_t>(index));
  }
}

void Wgmmas::issueInLoop(ImplicitLocOpBuilder &builder, Int slices, Int adds,
                         MutableArrayRef<Value> sums) const {
  auto body = [&](OpBuilder &, Location, Value slice, ValueRange carried) {
    SmallVector<Value> registers(carried);
    NVVM::WgmmaFenceAlignedOp::create(builder);
    issue(builder, {builder, slice}, adds, registers);
    NVVM::WgmmaGroupSyncAlignedOp::create(builder);
    scf::YieldOp::create(builder, registers);
  };
  auto loop = scf::ForOp::create(builder, slices.like(0), slices, slices.like(1), sums, body);
  // ptxas would unroll it again.
  MLIRContext *context = builder.getContext();
  auto rolled = LLVM::LoopUnrollAttr::get(context, /*disable=*/builder.getBoolAttr(true), {}, {},
                                          {}, {}, {}, {});
  loop->setAttr("loop_annotation",
                LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, rolled, {}, {}, {}, {}, {}, {},
                                              {}, {}, {}, {}, {}));
  llvm::copy(loop.getResults(), sums.begin());
}
