// The rules that a workgroup program must keep to be emitted. The passes keep them by themselves,
// so these messages are for programs and schedules that people wrote.

#include "tile/Analysis/Facts.h"
#include "tile/Analysis/SharedMemory.h"
#include "tile/Conversion/KernelEmitter.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

class Checker {
public:
  explicit Checker(const Kernel &kernel)
      : kernel(kernel), launch(kernel.launch), target(kernel.target) {}

  LogicalResult check(Operation *op) {
    if (failed(checkValues(op)))
      return failure();
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<AllocOp, RingOp, RolesOp, BarrierOp, MmaOp, RowPeakOp, SliceOp, UnzipOp, CopyOp,
              CopyOutOp, CommitOp, memref::DimOp>([&](auto typed) { return checkOp(typed); })
        .Case<TakeTurnOp, PassTurnOp>([&](auto) -> LogicalResult {
          if (kernel.turns() == 2 && op->getParentOfType<RolesOp>())
            return success();
          return op->emitOpError("expected roles, and two 'turns' in the schedule");
        })
        .Case([&](OrderTileOp) -> LogicalResult {
          if (kernel.hasQueue() && kernel.isProducer(op) && op->getParentOfType<ForTilesOp>())
            return success();
          return op->emitOpError(
              "expected a queue in the schedule, and to be in the producers' tiles");
        })
        .Case([&](MapOp map) { return expandMath(map, target); })
        .Case<ForTilesOp, GroupRangeOp, SortSlotsOp, PrefetchExpertsOp, KeepOp, AcquireOp, WaitOp,
              ReleaseOp, LoadOp, StoreOp, ReadOp, WriteOp, SplatOp, scf::ForOp, scf::IfOp,
              scf::IndexSwitchOp, scf::YieldOp>([](auto) { return success(); })
        .Default([&](Operation *) -> LogicalResult {
          auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
          if (isa_and_nonnull<arith::ArithDialect>(op->getDialect()) &&
              llvm::all_of(op->getResultTypes(), isScalar))
            return success();
          if (isa<ub::PoisonOp>(op) && isa<FragmentType>(op->getResultTypes().front()))
            return success();
          return op->emitOpError("cannot be lowered inside a 'tile.launch', which takes workgroup "
                                 "ops, 'scf.for', 'scf.if' and scalar 'arith'");
        });
  }

private:
  bool isInside(Value value) { return launch.getRegion().isAncestor(value.getParentRegion()); }

  LogicalResult checkValues(Operation *op) {
    for (Value operand : op->getOperands()) {
      Type type = operand.getType();
      auto memref = dyn_cast<MemRefType>(type);
      bool isGlobal = memref && memref.isStrided() && !memref.getMemorySpace() &&
                      isa<GlobalAccess, ForTilesOp, GroupRangeOp, SortSlotsOp, PrefetchExpertsOp,
                          memref::DimOp>(op);
      if (isInside(operand)
              ? isa<BaseMemRefType>(type)
              : !isGlobal && !type.isIndex() && !operand.getDefiningOp<arith::ConstantOp>())
        return op->emitOpError() << "expected the host's memrefs, indices and constants, found "
                                 << type;
    }
    Crew crew = kernel.crew(op);
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
      auto fragment = dyn_cast<FragmentType>(value.getType());
      if (fragment && (count(fragment.getLayout().getValue().lanes) != crew.lanes ||
                       count(fragment.getLayout().getValue().warps) != crew.warps))
        return op->emitOpError() << "expected a layout for " << crew.warps << " warps of "
                                 << crew.lanes << " lanes, found " << fragment;
      constexpr int kMostRegisters = 1024;
      if (fragment && count(fragment.getLayout().getValue().registers) > kMostRegisters)
        return op->emitOpError() << "expected at most " << kMostRegisters
                                 << " elements for each thread, found " << fragment;
      if (fragment && isa<MapOp>(op) &&
          fragment.getLayout() != cast<MapOp>(op).getType().getLayout())
        return op->emitOpError() << "expected one layout throughout, found " << fragment;
    }
    return success();
  }

  static LogicalResult checkAllocated(Operation *op) {
    if (op->hasAttr("offset"))
      return success();
    return op->emitOpError("expected an offset; run --tile-allocate-shared first");
  }

  LogicalResult checkTeams(Operation *op, unsigned teams) {
    int warps = kernel.crew(op).warps;
    if (teams == 1 || (target.hasTensorCopies && std::cmp_equal(teams * kWarpgroup, warps)))
      return success();
    return op->emitOpError() << "expected teams that are warpgroups, found " << teams << " among "
                             << warps << " warps";
  }

  LogicalResult checkOp(AllocOp op) {
    return success(succeeded(checkAllocated(op)) && succeeded(checkTeams(op, op.getTeams())));
  }

  LogicalResult checkOp(BarrierOp op) { return checkTeams(op, op.getTeams()); }

  LogicalResult checkOp(RingOp op) {
    if (op.getSignalled() && (!target.hasTensorCopies || op->getParentOp() != launch))
      return op.emitOpError("is signalled, so it needs barriers in hardware and must be directly "
                            "inside the launch");
    if (!op.getSignalled() && op->getParentOp() == launch && kernel.hasRoles())
      return op.emitOpError("expected to be signalled, since roles share it");
    return checkAllocated(op);
  }

  LogicalResult checkOp(RolesOp op) {
    auto hasOneTileLoop = [](Region &role) {
      int loops = 0;
      role.walk([&](ForTilesOp) { ++loops; });
      return loops == 1 && !role.getOps<ForTilesOp>().empty();
    };
    if (kernel.hasQueue() &&
        (!llvm::all_of(op->getRegions(), hasOneTileLoop) || launch.getOps<RingOp>().empty()))
      return op.emitOpError(
          "expected a ring, and one 'tile.for_tiles' in each role, since a queue deals the tiles");
    if (target.hasTensorCopies && kernel.schedule.getProducers() && !op->getNextNode() &&
        llvm::hasSingleElement(launch.getOps<RolesOp>()) &&
        llvm::all_of(llvm::drop_end(*launch.getBody()), [](Operation &other) {
          return isa<AllocOp, RingOp, memref::DimOp>(other) ||
                 isa_and_nonnull<arith::ArithDialect>(other.getDialect());
        }))
      return success();
    return op.emitOpError("expected 'producers' in the schedule, and nothing beside the roles but "
                          "buffers, rings and indices before them");
  }

  static LogicalResult checkOp(CommitOp op) {
    Operation *before = op;
    while (before && !isa<AcquireOp>(before))
      before = before->getPrevNode();
    if (before && before->getOperand(0) == op.getRing())
      return success();
    return op.emitOpError("expected the latest 'tile.acquire' to be of its ring and in its block");
  }

  static LogicalResult checkOp(memref::DimOp op) {
    std::optional<int64_t> dim = op.getConstantIndex();
    if (dim && *dim >= 0 && *dim < cast<MemRefType>(op.getSource().getType()).getRank())
      return success();
    return op.emitOpError("expected a constant dimension of the memref");
  }

  static LogicalResult checkOp(RowPeakOp op) {
    auto splitsRows = [](Factor factor) { return factor.dim == kColumn && factor.step != 0; };
    if (llvm::none_of(op.getType().getLayout().getValue().warps, splitsRows))
      return success();
    return op.emitOpError() << "expected each row to lie within one warp, found " << op.getType();
  }

  static LogicalResult checkOp(SliceOp op) {
    if (op.getSource().getType().getLayout().getValue().band(op.getType().getRows()) ==
        op.getType().getLayout().getValue())
      return success();
    return op.emitOpError("expected the layout of a band of its source");
  }

  static LogicalResult checkOp(UnzipOp op) {
    if (op.getSource().getType().getLayout().getValue() ==
        op.getType().getLayout().getValue().zipped())
      return success();
    return op.emitOpError("expected a source that holds each pair in neighbouring registers");
  }

  LogicalResult checkOp(MmaOp op) {
    if (failed(kernel.checkFit(op)))
      return failure();
    const MatrixInstruction &instruction = kernel.instruction();
    SharedType lhs = op.getLhs().getType();
    if (kernel.tiling(op).accumulator() != op.getType().getLayout().getValue())
      return op.emitOpError() << "does not fit '" << instruction.name
                              << "' on the schedule's warps";
    for (SharedType operand : {lhs, op.getRhs().getType()})
      if (kernel.multipliesInSharedMemory() && !hasDescriptorLayout(operand.getTile()))
        return op.emitOpError() << "expected a layout that '" << instruction.name
                                << "' can address, found " << operand;
    return success();
  }

  template <typename Op>
  LogicalResult checkTensorCopy(Op op) {
    SharedTile tile = op.getTile().getType().getTile();
    if (!target.hasTensorCopies || op.getGather() ||
        !(isa<CopyOp>(op.getOperation()) ? suitsTensorMap : suitsTensorStore)(op.getMemref()) ||
        !isContiguous(op) || llvm::is_contained(op.getDims(), -1) || !hasDescriptorLayout(tile) ||
        tile.layout.contiguous != majorDim(op))
      return op.emitOpError("expected, for the tensor engine, a chip that has one, rows aligned to "
                            "16 bytes, and a hardware swizzle along them");
    return success();
  }

  LogicalResult checkOp(CopyOutOp op) {
    return op.getEngine() == CopyEngine::Tensor ? checkTensorCopy(op) : success();
  }

  LogicalResult checkOp(CopyOp op) {
    auto slot = op.getTile().getDefiningOp<AcquireOp>();
    if (!slot || op.getEngine() < CopyEngine::Async)
      return success();
    SharedTile tile = op.getTile().getType().getTile();
    if (op->getBlock() != slot->getBlock())
      return op.emitOpError("expected to be in the block that acquires its slot");
    if (op.getEngine() == CopyEngine::Tensor) {
      if (failed(checkTensorCopy(op)))
        return failure();
      if (!slot.getRing().getDefiningOp<RingOp>().getSignalled() || op.getColumnEnd() ||
          (op.getRowEnd() && !op.getLooseRows()) ||
          knownDivisor(op.getIndices()[op.getDims()[majorDim(op)]]) * tile.elementBytes <
              kVectorBytes)
        return op.emitOpError("expected, for the tensor engine, a signalled ring, a start that is "
                              "aligned to 16 bytes, and no end but that of loose rows");
      return success();
    }
    RegisterLayout layout = copyAccess(kernel, op, op.getTile(), provenWidth(op)).layout;
    int width = planVectors(layout, majorDim(op), provenWidth(op)).width;
    bool isLinear =
        !op.getGather() && !tile.layout.panel && !tile.layout.padBytes &&
        llvm::isPowerOf2_32(tile.lineBytes()) &&
        count(layout.registers) * kernel.crew(op).threads() * tile.elementBytes == tile.dataBytes();
    if (!target.asyncCopyBytes || width * tile.elementBytes < target.asyncCopyBytes ||
        tile.widestAccess() < width || tile.layout.contiguous != majorDim(op) ||
        (target.asyncCopiesAreLinear && !isLinear))
      return op.emitOpError() << "cannot use the async engine of " << target.name << " for "
                              << op.getTile().getType() << " with accesses of "
                              << width * tile.elementBytes << " bytes";
    return success();
  }

  const Kernel &kernel;
  LaunchOp launch;
  const Target &target;
};

} // namespace

LogicalResult mlir::tile::prepareForEmission(const Kernel &kernel) {
  LaunchOp launch = kernel.launch;
  if (failed(requireLayouts(launch, /*buffersToo=*/true)) || failed(verifyStorageUses(launch)))
    return failure();
  if (!launch.getSharedBytes())
    return launch.emitOpError("expected 'shared_bytes'; run --tile-allocate-shared first");
  constexpr int kMaxThreads = 1024;
  if (int64_t threads = int64_t{kernel.warps()} * kernel.target.lanes; threads > kMaxThreads)
    return launch.emitOpError() << "expected at most " << kMaxThreads << " threads, found "
                                << threads;
  Checker checker(kernel);
  WalkResult result = launch.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (failed(checker.check(op)))
      return WalkResult::interrupt();
    return isa<MapOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
