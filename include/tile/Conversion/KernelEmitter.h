// Writes the code that one thread runs for a workgroup program.
//
// Everything that is the same on all chips is here: control flow, the tile scheduler, addresses,
// masks, and the order of matrix instructions. A vendor's subclass supplies the instructions.

#ifndef TILE_CONVERSION_KERNELEMITTER_H
#define TILE_CONVERSION_KERNELEMITTER_H

#include "tile/Analysis/Accesses.h"
#include "tile/Support/Int.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tile {

/// One thread's part of a fragment: a scalar for each register.
using Registers = SmallVector<Value>;

/// A row and a column, as i32.
using Position = std::array<Int, 2>;

/// The most bytes that a `GlobalAddress::shift` stands for.
constexpr int64_t kShiftReach = 1 << 30;

/// One access of a thread to global memory.
struct GlobalAddress {
  /// A flat memref that starts at the tile's first element, the same in all threads.
  Value window;
  /// In elements. It has the vendor's `offsetType`, or is an index if it may reach any row.
  Int offset;
  /// Whether to touch the memory at all.
  Int inside;
  /// Further elements, the same in all threads. Null unless the vendor `hasScalarOffsets`.
  Value shift = nullptr;
};

class KernelEmitter {
public:
  KernelEmitter(const Kernel &kernel, gpu::GPUFuncOp function);
  virtual ~KernelEmitter() = default;

  /// Fills the function, and replaces the launch by a launch of it.
  void run();

  /// Its constructor takes the arguments of this class's.
  using Factory = function_ref<std::unique_ptr<KernelEmitter>(const Kernel &, gpu::GPUFuncOp)>;

  /// Lowers all launches in `module`, which must be scheduled for a chip of `vendor`.
  static LogicalResult convert(ModuleOp module, Vendor vendor, Factory factory);

protected:
  //===-- What a vendor supplies ------------------------------------------===//

  virtual Int threadId() = 0;
  virtual Int blockId() = 0;
  virtual void beginKernel() {}
  virtual void endKernel() {}
  virtual void annotate(gpu::LaunchFuncOp call) = 0;

  /// The `value` of lane `source`.
  virtual Int shuffle(Int value, Int source) = 0;
  /// The same, where all lanes name one source.
  virtual Int broadcast(Int value, Int source) { return shuffle(value, source); }
  /// A bit for each lane in which `condition` holds.
  virtual Int ballot(Int condition) = 0;
  virtual void synchronize(int teams) = 0;

  /// The constraint of inline assembly for a thread's own register of `type`.
  virtual char registerClass(Type type) = 0;

  /// In f32, to about one ulp. Both may flush subnormal numbers to zero.
  virtual Value exp2(Value x) = 0;
  virtual Value reciprocal(Value x) = 0;
  /// Rounds an f32 to the nearest finite value. Only for a chip that `saturatesToFp8`.
  virtual Value saturateToFp8(Value /*x*/, Type /*format*/) { return nullptr; }

  /// For a kernel that `hasQueue`. One warp of each cluster draws the numbers of its tiles after
  /// the first, and posts where each one is. All warps receive that. A draw gives its first lane
  /// how many came before, or -1 if there is no counter. `total` draws bring the counter back to
  /// zero.
  virtual Int drawTile(Int /*total*/) { return i32(-1); }
  /// Where that warp does nothing else, the producers' first warp wakes it for each draw.
  virtual void wakeDealer() {}
  virtual void sleepUntilWoken() {}
  virtual void postTile(Int /*round*/, ValueRange /*place*/) {}
  virtual SmallVector<Value> receiveTile(Int /*round*/) { return {}; }

  /// The type of `GlobalAddress::offset`.
  virtual Type offsetType() { return builder.getIndexType(); }
  /// Whether an access can add a `GlobalAddress::shift`, so that a loop need not move its window.
  virtual bool hasScalarOffsets() { return false; }
  /// Lets a vendor state what its addressing needs of a window.
  virtual void checkWindow(GlobalAccess) {}
  /// Gives zeros where the address is not inside.
  virtual Value loadGlobal(const GlobalAddress &address, VectorType type);
  virtual void storeGlobal(const GlobalAddress &address, Value vector);

  /// Starts a copy of `type` to `destination` bytes into shared memory.
  virtual void copyAsync(const GlobalAddress &source, Int destination, VectorType type) = 0;
  /// Ends the copies of one slot.
  virtual void commitCopies() {}
  /// Waits for all but the last `slots` slots of `copies` copies each, and then for all warps.
  virtual void awaitCopies(int slots, int copies) = 0;
  /// Follows a thread's writes to shared memory that a matrix unit or a copy engine may read. It
  /// may wait for all of the thread's accesses, global ones too.
  virtual void publishWrites() {}

  /// The plans other than plain vectors, of which each chip has its own.
  virtual Registers readSpecial(const AccessPlan &plan, Int address, Type element) = 0;
  virtual void writeSpecial(const AccessPlan &, Int /*address*/, ArrayRef<Value>) {}

  /// An operand or an accumulator of one matrix instruction, in the form that it takes.
  virtual Value packMatrix(ArrayRef<Value> registers) { return pack(registers); }
  virtual Registers unpackMatrix(Value matrix) { return unpack(matrix); }
  virtual Value multiply(Value lhs, Value rhs, Value accumulator) = 0;

  /// How many registers of an accumulator pass through a loop as one value.
  virtual int carriedWidth() { return 1; }

  /// Follows an op in a tile's body whose regions yield fragments.
  virtual void beginEpilogue(Operation *products);

  /// A vendor overrides this for the ops that it lowers in its own way.
  virtual void emit(Operation *op);

  //===-- Values and control flow (KernelEmitter.cpp) ---------------------===//

  Int i32(int64_t number) { return Int::i32(builder, number); }
  Int always() { return Int::boolean(builder, true); }
  Int threadInCrew() { return Int(builder, warp) * crew.lanes + Int(builder, lane); }
  /// The kernel's form of a scalar of the workgroup program or of the host.
  Int scalar(Value value);
  Value addArgument(Value hostValue);
  Int countBits(Int bits);
  Int countLanes(Int condition) { return countBits(ballot(condition)); }
  /// The sum of `value` over this lane and those before it.
  Int prefixSum(Int value);
  Value pack(ArrayRef<Value> scalars);
  Registers unpack(Value vector);
  void emitBlock(Block &block);
  /// Leaves out the branch if the condition is constant.
  void when(Int condition, function_ref<void()> then, function_ref<void()> otherwise = nullptr);
  /// Hides where 32-bit values come from, so that LLVM cannot move what is computed from them any
  /// earlier.
  void pin(ArrayRef<Value *> values);
  /// A variable of the thread. LLVM promotes it to a register.
  Value variable(Int initial);

  //===-- Tiles (EmitTileLoop.cpp) ----------------------------------------===//

  /// Whether a queue's tiles are drawn by a producer warp that has nothing to copy.
  bool hasDealer() const;
  /// That warp's program.
  void emitDealer(Block &producers);

  //===-- Memory (EmitMemory.cpp) -----------------------------------------===//

  /// A memref of the host, as the kernel sees it.
  Int size(Value memref, int dim);
  Int stride(Value memref, int dim);
  /// A flat memref that starts at the element `indices`.
  Value window(Value memref, ArrayRef<Int> indices);
  Int windowAddress(Value window);
  /// One integer of a memref, or zero where `inside` does not hold.
  Int loadInteger(Value memref, ArrayRef<Int> indices, Int inside);
  /// How many rows or columns of the op's tile are before the end, or nothing if all are.
  std::optional<Int> limit(GlobalAccess op, int tileDim);

  /// All of shared memory as a flat memref.
  Value sharedMemory(Type element);
  /// The index there of the element that is `offset` bytes in.
  Value sharedIndex(Int offset, Type element);
  Int sharedAddress(Int offset);
  Value sharedPointer(Int offset);
  Value globalPointer(Int address);

  /// Whether the window's address and strides suit whole vectors, and it ends on one.
  Int isAlignedForVectors(GlobalAccess op);
  /// The part of `tile.copy_out` that threads do.
  void copyOutByThreads(CopyOutOp op);

  //===-- Rings (EmitRing.cpp) --------------------------------------------===//

  /// Where one side of a ring is: a slot, and how often it has wrapped, modulo two.
  struct Cursor {
    Value slot, phase;
    /// What `slot` counts in. With no barriers to index it counts bytes, which saves a product.
    int64_t step = 1;
  };
  struct Ring {
    /// The next slots to acquire, to wait for, and to release.
    Cursor producer, consumer, released;
    /// Variables: the slots of the last two waits.
    Value waitedLast, waitedBefore;
    int asyncCopies = 0;
  };
  Int load(Value variable);
  void store(Value variable, Value value);
  /// Gives the results of an acquire or a wait their addresses.
  void takeSlot(Operation *op, const Cursor &cursor);
  void advance(const Cursor &cursor, RingType type);

  const Kernel &kernel;
  gpu::GPUFuncOp function;
  ImplicitLocOpBuilder builder;
  ImplicitLocOpBuilder host;
  /// The current role's threads, and this one's place among them.
  Crew crew;
  Value lane, warp;
  /// The sets of warps that run the current role, and which of them this thread is in.
  int turns = 1;
  Value turn;
  DenseMap<Value, Registers> fragments;
  /// The offset of each shared buffer, in bytes.
  IRMapping buffers;
  DenseMap<Value, Ring> rings;

private:
  class GlobalAddresses;
  class ReadAhead;
  class RowLookup;
  class SharedAddresses;
  class SlotSorter;
  class TileScheduler;

  /// Adds to the start of the kernel.
  Value atEntry(function_ref<Value()> build);
  SmallVector<Value> carry(ValueRange values);
  void receive(ValueRange values, ValueRange carried);
  /// Pins the lane's number.
  void renameLane();
  void emitFor(scf::ForOp op);
  void emitBranch(Operation *op);
  void fill(Value fragment, Value element);
  void emitSplat(SplatOp op);
  void emitSlice(SliceOp op);
  void emitUnzip(UnzipOp op);
  void emitMap(MapOp op);
  Value silu(Value x, bool precise);
  void emitTileLoop(ForTilesOp op);
  void emitTile(ForTilesOp op, ValueRange place);
  void dealFromQueue(ForTilesOp op);
  void emitGroupRange(GroupRangeOp op);
  void emitSortSlots(SortSlotsOp op);
  void emitRowPeak(RowPeakOp op);
  void emitKeep(KeepOp op);
  void emitMma(MmaOp op);
  void emitRingOp(Operation *op);

  memref::ExtractStridedMetadataOp metadata(Value memref);
  Position threadPosition(const RegisterLayout &layout);
  /// Whether this thread holds the first copy of its elements.
  Int isFirstCopy(const RegisterLayout &layout);
  Registers loadWindow(GlobalAccess op, const RegisterLayout &layout, int width);
  /// Whether the op reads one column of whole vectors, and its loop changes nothing but which.
  bool walksAlongVectors(GlobalAccess op) const;
  Registers loadByVectors(GlobalAccess op, const RegisterLayout &layout);
  void storeWindow(GlobalAccess op, const RegisterLayout &layout, int width,
                   ArrayRef<Value> values);
  /// A function that reads the access's pattern at an origin in the buffer.
  std::function<Registers(Point)> sharedReader(Value buffer, const SharedAccess &access);
  void writeShared(Value buffer, const SharedAccess &access, ArrayRef<Value> values);
  void emitCopy(CopyOp op);

  /// What `tile.order_tile` does in the present tile loop.
  function_ref<void()> orderTile;
  IRMapping scalars;
  SmallVector<Value> arguments;
  DenseMap<Value, memref::ExtractStridedMetadataOp> metadataOf;
  DenseMap<Type, Value> sharedViews;
  /// The last op that `atEntry` added.
  Operation *entryEnd = nullptr;
};

/// Reports an error at the first op that the emitter cannot lower, and rewrites scalar math into
/// what it can.
LogicalResult prepareForEmission(const Kernel &kernel);

/// Rewrites conversions to and from 8-bit floats as integer arithmetic, which every chip has. Those
/// that stay are for `saturateToFp8`.
void expandFp8Casts(Block &body, const Target &target);

/// Leaves only math ops that LLVM has instructions for, and `math.exp2` and `tile.silu` in f32.
LogicalResult expandMath(MapOp op, const Target &target);

} // namespace mlir::tile

#endif // TILE_CONVERSION_KERNELEMITTER_H
