// Keeps exceptions from crossing into C.

#ifndef TILE_LIB_CAPI_ERRORS_H
#define TILE_LIB_CAPI_ERRORS_H

#include "tile-c/Runtime.h"
#include "tile/Runtime/Device.h"

struct TileError {
  std::string message;
};

namespace mlir::tile::capi {

/// Runs `action`, and returns what it throws.
template <typename Action>
TileError *catching(Action action) {
  try {
    action();
    return nullptr;
  } catch (const std::exception &error) {
    return new TileError{error.what()};
  }
}

/// Throws if `pointer` is null.
template <typename Pointee>
Pointee *required(Pointee *pointer, const char *what) {
  if (!pointer)
    throw runtime::Error(std::string("expected ") + what + ", found a null pointer");
  return pointer;
}

} // namespace mlir::tile::capi

#endif // TILE_LIB_CAPI_ERRORS_H
