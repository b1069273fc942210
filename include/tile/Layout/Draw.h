// Layouts as text, for someone who is chasing a bank conflict.

#ifndef TILE_LAYOUT_DRAW_H
#define TILE_LAYOUT_DRAW_H

#include "tile/Layout/AccessPlan.h"

#include <string>

namespace mlir::tile {

/// The first thread that holds each element, and its register, for at most `corner` elements.
std::string drawRegisters(const RegisterLayout &layout, Point corner);

/// The first bank of each vector. Lines run along the contiguous dimension, and `corner` limits the
/// lines and the vectors in each.
std::string drawBanks(const SharedTile &tile, int banks, Point corner);

/// For each phase, its cycles and the first bank that each of its lanes wants.
std::string drawRequest(const BankRequest &request);

} // namespace mlir::tile

#endif // TILE_LAYOUT_DRAW_H
