#include "tile/Dialect/TileDialect.h"

using namespace mlir;
using namespace mlir::tile;

#include "tile/Dialect/TileDialect.cpp.inc"

void TileDialect::initialize() {
  registerAttributes();
  registerTypes();
  registerTensorOps();
  registerWorkgroupOps();
}
