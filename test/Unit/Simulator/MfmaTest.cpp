// MFMA, against the tables of AMD's matrix instruction calculator.

#include "Operands.h"
#include "Rig.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir::tile::sim::test;
using llvm::APFloat;

namespace {
struct Mfma {
  std::string target;
  /// The tables' name for the instruction, and LLVM's.
  std::string table, intrinsic;
  std::string operandType;
  const llvm::fltSemantics &format;
  int side, k;
};
} // namespace

/// For each lane in turn, `element(row, column)` of each cell, such as "A[3][1]", on its line.
template <typename Element>
static std::vector<float> arrange(const std::string &table, Element element) {
  std::vector<float> values;
  for (llvm::StringRef cell : llvm::split(table, ',')) {
    int row = 0, column = 0;
    cell = cell.drop_front(std::min<size_t>(1, cell.size()));
    if (cell.consume_front("[") && !cell.consumeInteger(10, row) && cell.consume_front("][") &&
        !cell.consumeInteger(10, column))
      values.push_back(element(row, column));
  }
  return values;
}

static std::string readTable(const std::string &name, const char *matrix) {
  return readSourceFile("../shared/mfma-layouts/" + name + "." + matrix + ".csv");
}

static void check(const Mfma &mfma) {
  Operand a(mfma.side, mfma.k, 1), b(mfma.k, mfma.side, 2), c(mfma.side, mfma.side, 3);
  std::vector<uint8_t> bytes = encode(arrange(readTable(mfma.table, "A"), a), mfma.format);
  llvm::append_range(bytes, encode(arrange(readTable(mfma.table, "B"), b), mfma.format));
  llvm::append_range(bytes, encode(arrange(readTable(mfma.table, "D"), c), APFloat::IEEEsingle()));

  Rig rig(mfma.target);
  rig.input.resize(bytes.size() / 4);
  std::memcpy(rig.input.data(), bytes.data(), bytes.size());
  rig.outputWords = c.values.size();
  Words found = rig.run(llvm::formatv(R"(
      %a.own = getelementptr [64 x i64], ptr addrspace(1) %in, i32 0, i32 %tid
      %b.own = getelementptr [64 x i64], ptr addrspace(1) %in, i32 1, i32 %tid
      %c.all = getelementptr [64 x i64], ptr addrspace(1) %in, i32 2
      %c.own = getelementptr {2}, ptr addrspace(1) %c.all, i32 %tid
      %d.own = getelementptr {2}, ptr addrspace(1) %out, i32 %tid
      %a = load {1}, ptr addrspace(1) %a.own
      %b = load {1}, ptr addrspace(1) %b.own
      %c = load {2}, ptr addrspace(1) %c.own
      %d = call {2} @llvm.amdgcn.mfma.f32.{0}({1} %a, {1} %b, {2} %c, i32 0, i32 0, i32 0)
      store {2} %d, ptr addrspace(1) %d.own)",
                                      mfma.intrinsic, mfma.operandType,
                                      mfma.side == 16 ? "<4 x float>" : "<16 x float>"));

  std::vector<float> expected = arrange(readTable(mfma.table, "D"), [&](int row, int column) {
    return a.times(b, row, column) + c(row, column);
  });
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i)
    ASSERT_EQ(llvm::bit_cast<float>(found[i]), expected[i]) << "at word " << i;
}

TEST(Mfma, FollowsAmdTables) {
  if (readTable("cdna3.v_mfma_f32_16x16x16_f16", "A").empty())
    GTEST_SKIP() << "AMD's tables are not in ../shared/mfma-layouts";
  const llvm::fltSemantics &f16 = APFloat::IEEEhalf(), &bf16 = APFloat::BFloat();
  for (auto [side, k] : {std::pair(16, 16), std::pair(32, 8)}) {
    std::string shape = llvm::formatv("{0}x{0}x{1}", side, k);
    std::string wide = llvm::formatv("{0}x{0}x{1}", side, 2 * k);
    std::string cdna2 = "cdna2.v_mfma_f32_", cdna3 = "cdna3.v_mfma_f32_";
    for (const Mfma &mfma : std::initializer_list<Mfma>{
             {"gfx90a", cdna2 + shape + "f16", shape + "f16", "<4 x half>", f16, side, k},
             {"gfx90a", cdna2 + shape + "bf16_1k", shape + "bf16.1k", "<4 x i16>", bf16, side, k},
             {"gfx942", cdna3 + shape + "_f16", shape + "f16", "<4 x half>", f16, side, k},
             {"gfx942", cdna3 + shape + "_bf16", shape + "bf16.1k", "<4 x i16>", bf16, side, k},
             {"gfx942", cdna3 + wide + "_fp8_fp8", wide + ".fp8.fp8", "i64",
              APFloat::Float8E4M3FNUZ(), side, 2 * k},
             {"gfx950", cdna3 + wide + "_fp8_fp8", wide + ".fp8.fp8", "i64",
              APFloat::Float8E4M3FN(), side, 2 * k}}) {
      SCOPED_TRACE(mfma.target + " " + mfma.table);
      check(mfma);
    }
  }
}
