#include "ReadAhead.h"

using namespace mlir;
using namespace mlir::tile;

KernelEmitter::ReadAhead::ReadAhead(KernelEmitter &emitter, scf::ForOp loop, Type type,
                                    size_t count, Reader read)
    : emitter(emitter), read(std::move(read)) {
  constexpr int kNoKey = INT32_MIN / 2;
  ImplicitLocOpBuilder &builder = emitter.builder;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(loop);
  Int zero(builder, arith::ConstantOp::create(builder, builder.getZeroAttr(type)));
  for (Batch *batch : {&held, &coming}) {
    batch->key = emitter.variable(emitter.i32(kNoKey));
    while (batch->values.size() < count)
      batch->values.push_back(emitter.variable(zero));
  }
}

void KernelEmitter::ReadAhead::request(Int key) {
  for (auto [variable, value] : llvm::zip_equal(coming.values, read(key)))
    emitter.store(variable, value);
  emitter.store(coming.key, key);
}

Registers KernelEmitter::ReadAhead::take(Int key, Int next, OpBuilder::InsertPoint later) {
  Int isNew = !key.equals(heldKey());
  emitter.when(isNew, [&] {
    emitter.when(!key.equals(emitter.load(coming.key)), [&] { request(key); });
    for (auto [to, from] : llvm::zip_equal(held.values, coming.values))
      emitter.store(to, emitter.load(from));
    emitter.store(held.key, key);
  });
  // In the branch above, ptxas would read first and then wait in order to move the values.
  emitter.builder.restoreInsertionPoint(later);
  emitter.when(isNew, [&] { request(next); });
  return llvm::map_to_vector(held.values, [&](Value cell) -> Value { return emitter.load(cell); });
}
