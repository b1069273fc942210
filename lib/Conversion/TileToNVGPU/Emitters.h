#ifndef TILE_CONVERSION_TILETONVGPU_EMITTERS_H
#define TILE_CONVERSION_TILETONVGPU_EMITTERS_H

#include "tile/Conversion/KernelEmitter.h"

namespace mlir::tile {

struct Wgmmas;

/// The instructions that every NVIDIA chip since Ampere has: cp.async, ldmatrix and mma.sync.
class AmpereEmitter : public KernelEmitter {
public:
  using KernelEmitter::KernelEmitter;

protected:
  Int threadId() override;
  Int blockId() override;
  void annotate(gpu::LaunchFuncOp call) override;
  Int shuffle(Int value, Int source) override;
  Int ballot(Int condition) override;
  void synchronize(int teams) override;
  char registerClass(Type type) override { return type.isF32() ? 'f' : 'r'; }
  Value exp2(Value x) override;
  Value reciprocal(Value x) override;
  Value saturateToFp8(Value x, Type format) override;
  void copyAsync(const GlobalAddress &source, Int destination, VectorType type) override;
  void commitCopies() override;
  void awaitCopies(int slots, int copies) override;
  Registers readSpecial(const AccessPlan &plan, Int address, Type element) override;
  Value packMatrix(ArrayRef<Value> registers) override;
  Registers unpackMatrix(Value matrix) override;
  Value multiply(Value lhs, Value rhs, Value accumulator) override;

  /// A vector of four bytes as the i32 that `nvvm` ops take.
  Value toWord(Value pair);
  /// The mask of all lanes.
  Value everyLane() { return i32(-1); }
};

/// Adds warp roles, signalled rings, the tensor copy engine, wgmma and stmatrix.
class HopperEmitter : public AmpereEmitter {
public:
  using AmpereEmitter::AmpereEmitter;

private:
  void beginKernel() override;
  void endKernel() override;
  void annotate(gpu::LaunchFuncOp call) override;
  void synchronize(int teams) override;
  void copyAsync(const GlobalAddress &source, Int destination, VectorType type) override;
  void awaitCopies(int slots, int copies) override;
  void publishWrites() override;
  void writeSpecial(const AccessPlan &plan, Int address, ArrayRef<Value> values) override;
  void emit(Operation *op) override;

  /// Named barriers. Number 0 is the whole block's.
  static constexpr int kConsumersBarrier = 1, kProducersBarrier = 2, kDealerBarrier = 3,
                       kFirstTurnBarrier = 4, kFirstTeamBarrier = 6;

  /// The fields of a slot of `kMailboxBytes`, by offset.
  enum class Mailbox : uint8_t { Tile = 0, Full = 16, Empty = 24, Position = 32 };

  // HopperEmitter.cpp
  Value mailbox(Int slot, Mailbox field);
  void emitRoles(RolesOp op);
  void takeTurn(TakeTurnOp op);
  void passTurn(PassTurnOp op);
  void setUpSignals(RingOp ring);
  void emitSignalledRingOp(Operation *op, RingOp ring);
  Value signal(RingOp ring, Int slot, bool full);
  void awaitSignal(Value signal, Int phase);
  void peekAtNextSlot(MmaOp op);

  /// The same place in the shared memory of the cluster's block number `rank`.
  Value inBlock(Value pointer, Int rank);
  void arrive(Value signal, Int rank);
  void inlinePtx(const Twine &text, StringRef constraints, ValueRange operands);
  void awaitStores(int pending);
  /// Holds in one thread of each of `teams` teams.
  Int isLeader(int teams = 1);
  int cluster() const { return static_cast<int>(kernel.schedule.getCluster()); }

  // Prefetch.cpp
  void emitPrefetch(PrefetchExpertsOp op);
  Int lowestAbove(Int id, Int floor, Int none);

  // TileQueue.cpp
  Int drawTile(Int total) override;
  void wakeDealer() override;
  void sleepUntilWoken() override;
  void postTile(Int round, ValueRange place) override;
  SmallVector<Value> receiveTile(Int round) override;
  void setUpQueue();

  // TensorCopies.cpp
  Value tensorMap(GlobalAccess op, const SharedTile &tile, Point box);
  SmallVector<Value> coordinates(GlobalAccess op, Position position);
  void emitTensorLoad(CopyOp op);
  void emitTensorStore(CopyOutOp op);

  // WarpgroupMma.cpp
  Wgmmas describe(MmaOp op, Point needed);
  void emitWarpgroupMma(MmaOp op);
  void readMeanwhile(MmaOp op);
  void pinComputed(Value sums, MmaOp source);
  void pinSums(Operation *op);
  void finishLaggingProducts(Operation *op);
  void finishBeforeNextProduct(MapOp op);
  void beginEpilogue(Operation *products) override;

  bool inProducers = false;
  bool storesInBackground = false;
  /// A variable: whether the other set of consumers has had a turn before the next of this one.
  Value hasPredecessor;
  /// For each ring that is peeked at, a variable: whether its next slot is known to be full.
  DenseMap<Value, Value> seenFull;
  /// Of the slot that is being filled: its bytes, and whether this thread starts the tensor engine.
  Value expectedBytes, issuer;
  DenseMap<std::tuple<Value, Attribute, int>, Value> tensorMaps;
  SmallVector<int32_t> tensorMapArguments;
};

} // namespace mlir::tile

#endif // TILE_CONVERSION_TILETONVGPU_EMITTERS_H
