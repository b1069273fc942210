#include "tile/Target/MatrixInstruction.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir::tile;

MatrixInstruction mlir::tile::scalarInstruction(int lanes) {
  int rows = lanes / 8;
  return {.name = "fma",
          .kind = MatrixInstruction::Kind::Scalar,
          .m = rows,
          .n = 32,
          .k = 4,
          .lhs = {{{4, kColumn, 1}}, {{8, kRow, 0}, {rows, kRow, 1}}},
          .rhs = {{{4, kColumn, 1}, {4, kRow, 1}}, {{8, kColumn, 4}, {rows, kRow, 0}}},
          .accumulator = {{{4, kColumn, 1}}, {{8, kColumn, 4}, {rows, kRow, 1}}}};
}

MatrixInstruction mlir::tile::mmaSyncInstruction(llvm::StringRef name, int elementBytes) {
  // The elements in one register.
  int run = 4 / elementBytes;
  return {.name = name,
          .kind = MatrixInstruction::Kind::Warp,
          .m = 16,
          .n = 8,
          .k = 8 * run,
          .elementBytes = elementBytes,
          .lhs = {{{run, kColumn, 1}, {2, kRow, 8}, {2, kColumn, 4 * run}},
                  {{4, kColumn, run}, {8, kRow, 1}}},
          .rhs = {{{run, kRow, 1}, {2, kRow, 4 * run}}, {{4, kRow, run}, {8, kColumn, 1}}},
          .accumulator = {{{2, kColumn, 1}, {2, kRow, 8}}, {{4, kColumn, 2}, {8, kRow, 1}}},
          .losesPrecision = elementBytes == 1};
}

MatrixInstruction mlir::tile::wgmmaInstruction(llvm::StringRef name, int elementBytes,
                                               int flexibleDim) {
  MatrixInstruction instruction = mmaSyncInstruction(name, elementBytes);
  instruction.kind = MatrixInstruction::Kind::Warpgroup;
  instruction.m = 64;
  instruction.lhs = instruction.rhs = {};
  instruction.accumulator.warps = {{kWarpgroup, kRow, 16}};
  if (flexibleDim == kRow) {
    std::swap(instruction.m, instruction.n);
    instruction.accumulator = instruction.accumulator.transposed();
  }
  return instruction;
}

MatrixInstruction mlir::tile::mfmaInstruction(llvm::StringRef name, int k, int elementBytes) {
  // A lane holds at most one vector's worth of consecutive elements.
  int run = std::min(k / 4, 16 / elementBytes);
  RegisterLayout lhs{{{run, kColumn, 1}, {k / 4 / run, kColumn, 4 * run}},
                     {{16, kRow, 1}, {4, kColumn, run}}};
  return {.name = name,
          .kind = MatrixInstruction::Kind::Warp,
          .m = 16,
          .n = 16,
          .k = k,
          .elementBytes = elementBytes,
          .lhs = lhs,
          .rhs = lhs.transposed(),
          .accumulator = {{{4, kRow, 1}}, {{16, kColumn, 1}, {4, kRow, 4}}},
          .symmetric = true};
}

Point MatrixInstruction::issuers() const {
  Point warps{1, 1};
  for (Factor factor : accumulator.warps)
    warps[factor.dim] *= factor.size;
  return warps;
}

/// The instructions that are issued side by side along `dim`.
static int sideBySide(const MmaTiling &tiling, int dim) {
  return tiling.warps[dim] / tiling.instruction->issuers()[dim];
}

Point MmaTiling::granule() const {
  return {instruction->m * sideBySide(*this, kRow), instruction->n * sideBySide(*this, kColumn)};
}

bool MmaTiling::suitsWarpgroups() const {
  constexpr int kLongestSide = 256, kSideStep = 16;
  int flexible = instruction->flexibleDim();
  return instruction->kind != MatrixInstruction::Kind::Warpgroup ||
         (warps[flexible] == 1 && warps[1 - flexible] % kWarpgroup == 0 &&
          shape[flexible] <= kLongestSide && shape[flexible] % kSideStep == 0);
}

Point MmaTiling::repeats() const {
  return {shape[kRow] / granule()[kRow], shape[kColumn] / granule()[kColumn]};
}

/// Repeats one instruction's layout along the dimensions of the tile that it has. Warps interleave
/// along rows, so that a band of rows is a set of registers, and own whole ranges of columns.
static RegisterLayout repeat(const MmaTiling &tiling, RegisterLayout layout, bool hasRows,
                             bool hasColumns) {
  const MatrixInstruction &instruction = *tiling.instruction;
  auto [alongRows, alongColumns] = tiling.repeats();
  if (hasRows)
    layout.registers.push_back({alongRows, kRow, tiling.granule()[kRow]});
  if (hasColumns)
    layout.registers.push_back({alongColumns, kColumn, instruction.n});
  layout.warps.push_back({sideBySide(tiling, kRow), kRow, hasRows ? instruction.m : 0});
  layout.warps.push_back(
      {sideBySide(tiling, kColumn), kColumn, hasColumns ? instruction.n * alongColumns : 0});
  return layout.simplified();
}

/// Gives each lane `kPack` consecutive runs along K. That permutes K, which is harmless because
/// both operands are permuted alike.
static RegisterLayout pack(RegisterLayout operand, int depthDim, int kPack) {
  int run = count(operand.registers);
  for (Factor &factor : operand.lanes)
    if (factor.dim == depthDim)
      factor.step *= kPack;
  operand.registers.push_back({kPack, depthDim, run});
  return operand;
}

RegisterLayout MmaTiling::accumulator() const {
  const RegisterLayout &one = instruction->accumulator;
  return repeat(*this, exchanged ? one.transposed() : one, true, true);
}

RegisterLayout MmaTiling::lhs() const {
  return repeat(*this, pack(instruction->lhs, kColumn, kPack), true, false);
}

RegisterLayout MmaTiling::rhs() const {
  return repeat(*this, pack(instruction->rhs, kRow, kPack), false, true);
}
