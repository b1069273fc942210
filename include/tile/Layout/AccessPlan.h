// The instructions that move a register layout to or from memory, and what they cost in banks.

#ifndef TILE_LAYOUT_ACCESSPLAN_H
#define TILE_LAYOUT_ACCESSPLAN_H

#include "tile/Layout/SharedLayout.h"

#include <cstdint>

namespace mlir::tile {

enum class Direction : uint8_t { Read, Write };

/// The width of a bank.
constexpr int kBankBytes = 4;

/// How a chip's shared memory serves one instruction. Lanes are served a phase at a time, and
/// conflict when they want different words of one four-byte bank in the same phase.
struct BankPhases {
  int banks = 32;
  /// Bit i of a lane's phase is the parity of its number under mask i.
  llvm::SmallVector<int, 3> laneMasks;

  int phaseOf(int lane) const;
};

/// What a chip's shared memory offers.
struct SharedMemoryModel {
  /// For accesses of up to 4, of 8 and of 16 bytes.
  std::array<BankPhases, 3> reads, writes;
  /// Instructions that move 8x8 matrices of 16-bit elements, transposed or not.
  bool readsMatrices = false;
  bool writesMatrices = false;
  /// An instruction with which 16 lanes read a 4x16 block of 16-bit elements transposed.
  bool readsTransposed = false;
};

struct AccessPlan {
  enum class Kind : uint8_t { Vector, Matrix, TransposedMatrix, TransposedBlock };
  Kind kind = Kind::Vector;
  /// The contiguous elements at each lane's address.
  int width = 1;
  /// The element that each lane addresses. It has one "register" for each instruction.
  RegisterLayout addresses;
  /// The registers that each instruction fills or stores.
  llvm::SmallVector<llvm::SmallVector<int, 8>> registers;
};

/// Plain vector accesses of at most `maxWidth` elements along `contiguous`.
AccessPlan planVectors(const RegisterLayout &layout, int contiguous, int maxWidth);

/// A pattern of accesses to a shared tile.
struct SharedAccess {
  RegisterLayout layout;
  Direction direction = Direction::Read;
  /// The widest vector to use. An access that is given one uses vectors alone.
  std::optional<int> width;
  /// The pattern repeats across the tile at multiples of this shape.
  std::optional<Point> repeat;
  bool operator==(const SharedAccess &) const = default;
};

/// The fewest instructions that the chip has for `access`.
AccessPlan planSharedAccess(const SharedAccess &access, const SharedTile &tile,
                            const SharedMemoryModel &model);

/// Totals over all warps.
struct BankCost {
  int64_t cycles = 0;
  /// The cycles beyond one for each phase.
  int64_t conflicts = 0;
  int64_t instructions = 0;

  BankCost &operator+=(const BankCost &other);
};

/// What one warp asks of the banks in one instruction.
struct BankRequest {
  /// The first byte of each lane that gives an address.
  llvm::SmallVector<int, 64> offsets;
  /// At each of those addresses.
  int bytes = 0;
  BankPhases phases;

  BankCost cost() const;
};

/// The first of the instructions of `access` that take the most cycles.
BankRequest worstRequest(const SharedAccess &access, const SharedTile &tile,
                         const SharedMemoryModel &model);

/// Counts from the address of every lane. With `sampled`, counts two instructions of one warp and
/// scales them up, which is exact when all sizes are powers of two.
BankCost countBankCycles(const SharedAccess &access, const SharedTile &tile,
                         const SharedMemoryModel &model, bool sampled = false);

} // namespace mlir::tile

#endif // TILE_LAYOUT_ACCESSPLAN_H
