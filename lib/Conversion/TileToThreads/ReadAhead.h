#ifndef TILE_CONVERSION_TILETOTHREADS_READAHEAD_H
#define TILE_CONVERSION_TILETOTHREADS_READAHEAD_H

#include "tile/Conversion/KernelEmitter.h"

namespace mlir::tile {

/// Registers that hold what several iterations of a loop read, while the next such batch is on its
/// way. An i32 key names a batch.
class KernelEmitter::ReadAhead {
public:
  using Reader = std::function<Registers(Int key)>;

  /// `read` gives `count` values of `type`.
  ReadAhead(KernelEmitter &emitter, scf::ForOp loop, Type type, size_t count, Reader read);

  Int heldKey() { return emitter.load(held.key); }

  /// The batch `key`. If it was not held yet, batch `next` is asked for at `later`, where the
  /// builder is left.
  Registers take(Int key, Int next, OpBuilder::InsertPoint later);

private:
  /// Of variables.
  struct Batch {
    Value key;
    SmallVector<Value> values;
  };

  void request(Int key);

  KernelEmitter &emitter;
  Reader read;
  Batch held, coming;
};

} // namespace mlir::tile

#endif // TILE_CONVERSION_TILETOTHREADS_READAHEAD_H
