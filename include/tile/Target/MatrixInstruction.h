// Matrix instructions as layouts, and the layouts of a tile that is built from them.

#ifndef TILE_TARGET_MATRIXINSTRUCTION_H
#define TILE_TARGET_MATRIXINSTRUCTION_H

#include "tile/Layout/RegisterLayout.h"

#include "llvm/ADT/StringRef.h"

namespace mlir::tile {

/// The warps that issue one warpgroup instruction together.
constexpr int kWarpgroup = 4;

/// Adds an m x k by k x n product to an accumulator.
struct MatrixInstruction {
  enum class Kind : uint8_t {
    /// Fused multiply-adds in f32, for every element type.
    Scalar,
    /// One warp, with operands in registers.
    Warp,
    /// A warpgroup, with operands in shared memory. Its shorter side may be any multiple of the one
    /// given here.
    Warpgroup,
  };
  llvm::StringRef name;
  Kind kind = Kind::Scalar;
  int m = 0, n = 0, k = 0;
  /// The operands' width. Zero for any.
  int elementBytes = 0;
  RegisterLayout lhs, rhs, accumulator;
  /// The operands have the same layout, so exchanging them transposes the accumulator for free.
  bool symmetric = false;
  /// It adds with fewer bits than f32 has, so long sums must be broken up.
  bool losesPrecision = false;

  /// The warps that issue it together, along the rows and the columns.
  Point issuers() const;
  /// Of a warpgroup instruction: the dimension whose size it lets the program choose.
  int flexibleDim() const { return m < n ? kRow : kColumn; }
  /// Whether its warps lie above each other, so that a thread holds few rows and many columns.
  bool holdsFewRows() const { return issuers()[kRow] > 1; }
};

MatrixInstruction scalarInstruction(int lanes);
MatrixInstruction mmaSyncInstruction(llvm::StringRef name, int elementBytes);
/// One side is fixed at 64. With flexible rows, a tile can follow the size of its group. With
/// flexible columns, a thread holds only two rows, and so needs only two of their scales.
MatrixInstruction wgmmaInstruction(llvm::StringRef name, int elementBytes, int flexibleDim);
MatrixInstruction mfmaInstruction(llvm::StringRef name, int k, int elementBytes);

/// How the warps of a block cover a tile with one instruction.
struct MmaTiling {
  const MatrixInstruction *instruction = nullptr;
  Point shape{};
  /// Along the rows and the columns.
  Point warps{};
  /// Instructions that one operand read feeds, along K.
  int kPack = 1;
  /// The operands go to the instruction exchanged, so that a thread holds runs along a row.
  bool exchanged = false;

  /// The shape that all warps cover with one instruction each. The tile is a multiple of it.
  Point granule() const;
  /// Instructions of one warp along the rows and the columns.
  Point repeats() const;
  /// Warpgroups must lie along their instruction's fixed side, and each cover the other side whole.
  bool suitsWarpgroups() const;
  /// The depth that one read of the operands covers.
  int depth() const { return instruction->k * kPack; }

  /// Registers count through one instruction, then the repeats along rows, then along columns.
  RegisterLayout accumulator() const;
  /// Registers count through one instruction, then `kPack`, then the repeats.
  RegisterLayout lhs() const;
  RegisterLayout rhs() const;
};

} // namespace mlir::tile

#endif // TILE_TARGET_MATRIXINSTRUCTION_H
