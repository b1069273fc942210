// Warp roles, and the barriers in shared memory through which they hand slots to each other.

#include "Emitters.h"

#include "tile/Analysis/SharedMemory.h"
#include "tile/Conversion/KernelPasses.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tile;

namespace {
/// How the slots of a ring are filled.
struct Fill {
  bool byTensorEngine = false, byAsyncCopies = false, byWrites = false;
  Crew crew;
  llvm::SmallDenseSet<unsigned> asyncBuffers;
};
} // namespace

static Fill examineFill(const Kernel &kernel, RingOp ring) {
  Fill fill;
  for (Operation *acquire : llvm::make_filter_range(ring->getUsers(), llvm::IsaPred<AcquireOp>)) {
    fill.crew = kernel.crew(acquire);
    for (Operation *user : acquire->getUsers()) {
      auto copy = dyn_cast<CopyOp>(user);
      CopyEngine engine = copy ? copy.getEngine() : CopyEngine::Registers;
      fill.byTensorEngine |= engine == CopyEngine::Tensor;
      fill.byAsyncCopies |= engine == CopyEngine::Async;
      if (engine == CopyEngine::Async)
        fill.asyncBuffers.insert(cast<OpResult>(copy.getTile()).getResultNumber());
      fill.byWrites |= engine < CopyEngine::Async;
    }
  }
  return fill;
}

void HopperEmitter::beginKernel() {
  LaunchOp launch = kernel.launch;
  auto rings = llvm::to_vector(llvm::make_filter_range(
      launch.getOps<RingOp>(), [](RingOp ring) { return ring.getSignalled(); }));
  launch.walk([&](CopyOutOp op) { storesInBackground |= op.getEngine() == CopyEngine::Tensor; });
  if (!rings.empty())
    when(threadId().equals(0), [&] {
      for (RingOp ring : rings)
        setUpSignals(ring);
      if (kernel.hasQueue())
        setUpQueue();
      NVVM::FenceMbarrierInitOp::create(builder);
    });
  if (cluster() > 1) {
    NVVM::ClusterArriveRelaxedOp::create(builder, UnitAttr());
    NVVM::ClusterWaitOp::create(builder, UnitAttr());
  } else if (!rings.empty()) {
    NVVM::Barrier0Op::create(builder);
  }
  int hints = 0;
  launch.walk([&](PrefetchExpertsOp op) {
    when(Int(builder, warp).equals(hints++ % crew.warps), [&] { emitPrefetch(op); });
  });
  // All of the above overlaps the end of the kernel before, and the next may do the same.
  NVVM::GriddepcontrolOp::create(builder, NVVM::GridDepActionKind::wait);
  if (!kernel.hasRoles())
    NVVM::GriddepcontrolOp::create(builder, NVVM::GridDepActionKind::launch_dependents);
}

void HopperEmitter::endKernel() {
  // Shared memory must outlast the engine's reads of it, and the other block's signals to it.
  if (storesInBackground)
    awaitStores(0);
  if (cluster() > 1) {
    // A relaxed arrival could overtake those signals.
    NVVM::ClusterArriveOp::create(builder, UnitAttr());
    NVVM::ClusterWaitOp::create(builder, UnitAttr());
  }
}

void HopperEmitter::annotate(gpu::LaunchFuncOp call) {
  AmpereEmitter::annotate(call);
  call->setAttr(kStartsEarlyAttr, builder.getUnitAttr());
  if (!tensorMapArguments.empty())
    function->setAttr(kTensorMapsAttr, builder.getDenseI32ArrayAttr(tensorMapArguments));
  if (cluster() > 1)
    function->setAttr(NVVM::NVVMDialect::getClusterDimAttrName(),
                      builder.getDenseI32ArrayAttr({cluster(), 1, 1}));
}

void HopperEmitter::synchronize(int teams) {
  Int team =
      Int(builder, turn) * teams + (teams > 1 ? Int(builder, warp) / (crew.warps / teams) : i32(0));
  Int barrier = inProducers              ? i32(kProducersBarrier)
                : teams > 1 || turns > 1 ? team + kFirstTeamBarrier
                                         : i32(kConsumersBarrier);
  NVVM::BarrierOp::create(builder, Type(), barrier, i32(crew.threads() / teams), nullptr, Value());
}

void HopperEmitter::inlinePtx(const Twine &text, StringRef constraints, ValueRange operands) {
  LLVM::InlineAsmOp::create(builder, Type(), operands, text.str(), constraints,
                            /*has_side_effects=*/true,
                            /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
}

/// A few producer warps issue every copy, so each instruction counts. Neither `nvgpu` nor LLVM has
/// the form that takes its mask as a predicate, or asks L2 for the bytes of the next step.
void HopperEmitter::copyAsync(const GlobalAddress &source, Int destination, VectorType type) {
  int64_t elementBytes = bytesOf(type.getElementType()),
          bytes = type.getNumElements() * elementBytes;
  Int address = windowAddress(source.window);
  // Term by term, a gathered row's address takes one instruction.
  for (Int term : source.offset.terms())
    address = address + term * elementBytes;
  inlinePtx(Twine("cp.async.") + (bytes == kVectorBytes ? "cg" : "ca") +
                ".shared.global.L2::256B [$0], [$1], " + Twine(bytes) + ", $2;",
            "r,l,b", {sharedAddress(destination), address.toI64(), !source.inside});
}

void HopperEmitter::awaitCopies(int slots, int) {
  NVVM::CpAsyncWaitGroupOp::create(builder, slots);
  publishWrites();
  synchronize(1);
}

void HopperEmitter::awaitStores(int pending) {
  NVVM::CpAsyncBulkWaitGroupOp::create(builder, pending, builder.getUnitAttr());
}

/// wgmma and the copy engine see what threads wrote only after a fence.
void HopperEmitter::publishWrites() {
  if (kernel.multipliesInSharedMemory() || storesInBackground)
    NVVM::FenceProxyOp::create(
        builder, NVVM::ProxyKind::async_shared,
        builder.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

void HopperEmitter::writeSpecial(const AccessPlan &plan, Int address, ArrayRef<Value> values) {
  SmallVector<Value> words;
  for (size_t first = 0; first < values.size(); first += 2)
    words.push_back(toWord(pack(values.slice(first, 2))));
  NVVM::StMatrixOp::create(
      builder, sharedPointer(address), words,
      plan.kind == AccessPlan::Kind::Matrix ? NVVM::MMALayout::row : NVVM::MMALayout::col,
      builder.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8), NVVM::LdStMatrixEltType::B16);
}

Int HopperEmitter::isLeader(int teams) {
  Int elected(builder, NVVM::ElectSyncOp::create(builder, builder.getI1Type(), Value()));
  return elected & (Int(builder, warp) % (crew.warps / teams)).equals(0);
}

void HopperEmitter::emitRoles(RolesOp op) {
  RoleRegisters registers = kernel.registers();
  Int number(builder, warp);
  int consumers = crew.warps * kernel.turns();
  auto consume = [&] {
    if (registers.traded)
      NVVM::SetMaxRegisterOp::create(builder, registers.consumer,
                                     NVVM::SetMaxRegisterAction::increase);
    llvm::SaveAndRestore sameTurns(turns, kernel.turns());
    llvm::SaveAndRestore sameTurn(turn);
    if (turns > 1) {
      turn = number / crew.warps;
      warp = number % crew.warps;
      hasPredecessor = variable({builder, turn});
      for (AllocOp alloc : LaunchOp(kernel.launch).getOps<AllocOp>())
        emit(alloc);
    } else {
      // A product that does not lag leaves the matrix units idle until the next wait is over.
      op.getConsumers().walk([&](MmaOp product) {
        auto wait = product.getLhs().getDefiningOp<WaitOp>();
        if (wait && kernel.multipliesInSharedMemory() && !product.getLagging() &&
            !seenFull.contains(wait.getRing()))
          seenFull[wait.getRing()] = variable(!always());
      });
    }
    emitBlock(op.getConsumers().front());
  };
  auto produce = [&] {
    if (registers.traded)
      NVVM::SetMaxRegisterOp::create(builder, registers.producer,
                                     NVVM::SetMaxRegisterAction::decrease);
    Block &program = op.getProducers().front();
    if (program.empty())
      return;
    inProducers = true;
    crew = kernel.crew(&program.front());
    warp = number - consumers;
    Int own(builder, warp);
    when(own < crew.warps, [&] {
      emitBlock(program);
      // Any sooner, and this kernel's loads would evict what the next one prefetches.
      NVVM::GriddepcontrolOp::create(builder, NVVM::GridDepActionKind::launch_dependents);
    });
    if (hasDealer())
      when(own.equals(crew.warps) & (blockId() % cluster()).equals(0),
           [&] { emitDealer(program); });
  };
  when(number < consumers, consume, produce);
}

Value HopperEmitter::signal(RingOp ring, Int slot, bool full) {
  int64_t first = *ring.getOffset() + RingLayout(ring).signalsOffset +
                  (full ? 0 : ring.getType().getSlots() * kSignalBytes);
  return sharedPointer(slot * kSignalBytes + first);
}

void HopperEmitter::setUpSignals(RingOp ring) {
  Fill fill = examineFill(kernel, ring);
  int fillers = fill.crew.threads() * int{fill.byAsyncCopies} +
                fill.crew.warps * int{fill.byWrites} + int{fill.byTensorEngine};
  for (int slot = 0; slot < ring.getType().getSlots(); ++slot) {
    NVVM::MBarrierInitOp::create(builder, signal(ring, i32(slot), true), i32(std::max(fillers, 1)),
                                 Value());
    // A multicast fills the slot in every block of the cluster, so all must have released it.
    NVVM::MBarrierInitOp::create(builder, signal(ring, i32(slot), false),
                                 i32(int64_t{kernel.consumerWarps()} * cluster()), Value());
  }
}

void HopperEmitter::awaitSignal(Value signal, Int phase) {
  auto poll = [&](OpBuilder &, Location, ValueRange) {
    Int done(builder,
             NVVM::MBarrierTryWaitOp::create(builder, builder.getI1Type(), signal, phase, Value()));
    scf::ConditionOp::create(builder, !done, ValueRange());
  };
  auto again = [&](OpBuilder &, Location, ValueRange) { scf::YieldOp::create(builder); };
  scf::WhileOp::create(builder, TypeRange(), ValueRange(), poll, again);
}

Value HopperEmitter::inBlock(Value pointer, Int rank) {
  auto remote = builder.getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster));
  return NVVM::MapaOp::create(builder, remote, pointer, rank);
}

void HopperEmitter::arrive(Value signal, Int rank) {
  if (cluster() == 1)
    NVVM::MBarrierArriveOp::create(builder, builder.getI64Type(), signal, Value());
  else
    NVVM::MBarrierArriveOp::create(builder, Type(), inBlock(signal, rank), Value());
}

void HopperEmitter::emitSignalledRingOp(Operation *op, RingOp ring) {
  const Ring &state = rings[ring];
  Fill fill = examineFill(kernel, ring);
  const Cursor &cursor = isa<AcquireOp, CommitOp>(op) ? state.producer
                         : isa<WaitOp>(op)            ? state.consumer
                                                      : state.released;
  Value barrier = signal(ring, load(cursor.slot), isa<CommitOp, WaitOp>(op));

  if (isa<AcquireOp>(op)) {
    // A new barrier counts as having just completed the other phase, so the first round is free.
    awaitSignal(barrier, load(cursor.phase) ^ 1);
    expectedBytes = i32(0);
    if (fill.byTensorEngine)
      issuer = isLeader();
    return takeSlot(op, cursor);
  }
  if (isa<WaitOp>(op)) {
    Value seen = seenFull.lookup(ring);
    when(seen ? !load(seen) : always(), [&] { awaitSignal(barrier, load(cursor.phase)); });
    if (seen)
      store(seen, !always());
    if (llvm::any_of(op->getResults(), [&](OpResult buffer) {
          return fill.asyncBuffers.contains(buffer.getResultNumber()) &&
                 llvm::any_of(buffer.getUsers(), llvm::IsaPred<MmaOp>);
        }))
      publishWrites();
    takeSlot(op, cursor);
  } else if (isa<CommitOp>(op)) {
    if (fill.byTensorEngine)
      NVVM::MBarrierArriveExpectTxOp::create(builder, Type(), barrier, expectedBytes,
                                             NVVM::MemScopeKind::CTA, false, issuer);
    if (fill.byAsyncCopies)
      NVVM::CpAsyncMBarrierArriveOp::create(builder, barrier, /*noinc=*/true);
    if (fill.byWrites) {
      NVVM::SyncWarpOp::create(builder, everyLane());
      when(Int(builder, lane).equals(0), [&] {
        NVVM::MBarrierArriveOp::create(builder, builder.getI64Type(), barrier, Value());
      });
    }
  } else {
    // wgmma has finished for the whole warp. Lanes that read for themselves may not have.
    if (llvm::any_of(ring->getUsers(), [&](Operation *user) {
          return isa<WaitOp>(user) && !(kernel.multipliesInSharedMemory() &&
                                        llvm::all_of(user->getUsers(), llvm::IsaPred<MmaOp>));
        }))
      NVVM::SyncWarpOp::create(builder, everyLane());
    when(Int(builder, lane) < cluster(), [&] { arrive(barrier, {builder, lane}); });
  }
  advance(cursor, ring.getType());
}

/// Asks while the last product of this slot runs, so that the answer costs no time.
void HopperEmitter::peekAtNextSlot(MmaOp op) {
  auto wait = op.getLhs().getDefiningOp<WaitOp>();
  Value seen = wait ? seenFull.lookup(wait.getRing()) : nullptr;
  if (!seen || op != llvm::to_vector(op->getBlock()->getOps<MmaOp>()).back())
    return;
  const Cursor &cursor = rings[wait.getRing()].consumer;
  Value full = signal(wait.getRing().getDefiningOp<RingOp>(), load(cursor.slot), true);
  store(seen,
        NVVM::MBarrierTestWaitOp::create(builder, builder.getI1Type(), full, load(cursor.phase)));
}

Value HopperEmitter::mailbox(Int slot, Mailbox field) {
  int64_t start = *LaunchOp(kernel.launch).getSharedBytes() - kMailboxBytes;
  return sharedPointer(slot * (kMailboxBytes / 2) + (start + static_cast<int>(field)));
}

/// Tiles may differ in their steps, so each set tells the other where in the ring it stopped.
void HopperEmitter::passTurn(PassTurnOp op) {
  const Cursor &cursor = rings[op.getRing()].consumer;
  Int other = Int(builder, turn) ^ 1;
  when((Int(builder, warp) | Int(builder, lane)).equals(0), [&] {
    LLVM::StoreOp::create(builder, load(cursor.slot) * 2 + load(cursor.phase),
                          mailbox(other, Mailbox::Position));
  });
  NVVM::BarrierArriveOp::create(builder, other + kFirstTurnBarrier,
                                i32(int64_t{turns} * crew.threads()));
}

void HopperEmitter::takeTurn(TakeTurnOp op) {
  when(load(hasPredecessor) > 0, [&] {
    NVVM::BarrierOp::create(builder, Type(), Int(builder, turn) + kFirstTurnBarrier,
                            i32(int64_t{turns} * crew.threads()), nullptr, Value());
    const Ring &ring = rings[op.getRing()];
    Value told = LLVM::LoadOp::create(builder, builder.getI32Type(),
                                      mailbox({builder, turn}, Mailbox::Position));
    Int position = broadcast({builder, told}, i32(0));
    for (const Cursor &cursor : {ring.consumer, ring.released}) {
      store(cursor.slot, position / 2);
      store(cursor.phase, position % 2);
    }
  });
  store(hasPredecessor, i32(1));
}

void HopperEmitter::emit(Operation *op) {
  // The product before it may have taken a read along.
  if (auto read = dyn_cast<ReadOp>(op); read && fragments.contains(read))
    return;
  if (auto take = dyn_cast<TakeTurnOp>(op))
    return takeTurn(take);
  if (auto pass = dyn_cast<PassTurnOp>(op))
    return passTurn(pass);
  if (auto alloc = dyn_cast<AllocOp>(op); alloc && turns > 1) {
    RolesOp roles = *LaunchOp(kernel.launch).getOps<RolesOp>().begin();
    return buffers.map(alloc.getBuffer(),
                       Int(builder, turn) * roles.getTurnBytes().value_or(0) + *alloc.getOffset());
  }
  if (auto roles = dyn_cast<RolesOp>(op))
    return emitRoles(roles);
  if (isa<AcquireOp, CommitOp, WaitOp, ReleaseOp>(op))
    if (auto ring = op->getOperand(0).getDefiningOp<RingOp>(); ring.getSignalled())
      return emitSignalledRingOp(op, ring);
  if (auto copy = dyn_cast<CopyOp>(op);
      copy && copy.getEngine() == CopyEngine::Tensor && copy.getTile().getDefiningOp<AcquireOp>())
    return emitTensorLoad(copy);
  if (auto copy = dyn_cast<CopyOutOp>(op); copy && copy.getEngine() == CopyEngine::Tensor)
    return emitTensorStore(copy);
  if (auto mma = dyn_cast<MmaOp>(op); mma && kernel.multipliesInSharedMemory())
    return emitWarpgroupMma(mma);
  if (auto barrier = dyn_cast<BarrierOp>(op); barrier && barrier.getPendingStores())
    awaitStores(static_cast<int>(*barrier.getPendingStores()));
  AmpereEmitter::emit(op);
  if (!kernel.multipliesInSharedMemory())
    return;
  if (auto map = dyn_cast<MapOp>(op))
    finishBeforeNextProduct(map);
  if (isa<scf::ForOp, scf::IndexSwitchOp>(op))
    finishLaggingProducts(op);
}
