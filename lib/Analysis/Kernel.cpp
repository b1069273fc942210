#include "tile/Analysis/Kernel.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::tile;

bool mlir::tile::isFusedOp(Operation *op) {
  return isa<FusedGemmOp, FusedBatchGemmOp, FusedRouteOp, FusedCombineOp, ElementwiseOp>(op);
}

const Target *mlir::tile::targetOf(Operation *op) {
  if (!isa<FunctionOpInterface>(op) && !op->hasAttr(TileDialect::kTargetAttr))
    op = op->getParentOfType<FunctionOpInterface>();
  auto name = op ? op->getAttrOfType<StringAttr>(TileDialect::kTargetAttr) : nullptr;
  return name ? findTarget(name.getValue()) : nullptr;
}

bool mlir::tile::isComplete(ScheduleAttr schedule) {
  return schedule && schedule.getWarps() && schedule.getMma() && schedule.getKPack() &&
         schedule.getStages() && schedule.getCluster() && schedule.getBlocks() &&
         schedule.getBand() && schedule.getBuffers();
}

Point mlir::tile::clusterShape(ScheduleAttr schedule) {
  int cluster = schedule ? std::max(1, static_cast<int>(schedule.getCluster())) : 1;
  return cluster > 1 && schedule.getStack() > 1 ? Point{cluster, 1} : Point{1, cluster};
}

LogicalResult mlir::tile::checkOperandType(Operation *op, const Target &target, Type element) {
  if (element.isF16() || element.isBF16() || element.isF32() ||
      (target.fp8 == Fp8Family::Ocp && isa<Float8E4M3FNType, Float8E5M2Type>(element)) ||
      (target.fp8 == Fp8Family::Fnuz && isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(element)))
    return success();
  constexpr std::array kNames{"", "f8E4M3FN, f8E5M2, ", "f8E4M3FNUZ, f8E5M2FNUZ, "};
  return op->emitError() << "expected operands of " << kNames[static_cast<size_t>(target.fp8)]
                         << "f16, bf16 or f32 for " << target.name << ", found " << element;
}

RoleRegisters mlir::tile::divideRegisters(const Target &target, int consumers, int producers,
                                          int blocks, CopyEngine slowestEngine) {
  int share = target.registersFor((consumers + producers) * blocks);
  // Whole warpgroups trade, and a producer that holds tiles in registers has none to give.
  if (producers != kWarpgroup || consumers <= kWarpgroup || consumers % kWarpgroup != 0 ||
      blocks > 1 || slowestEngine == CopyEngine::Registers)
    return {share, share, false};
  int teams = consumers / kWarpgroup;
  int producer = std::min(share, slowestEngine == CopyEngine::Tensor ? 40 : 56);
  return {(share + (share - producer) / teams) / 8 * 8, producer, true};
}

FailureOr<Kernel> Kernel::get(LaunchOp launch) {
  const Target *target = targetOf(launch);
  ScheduleAttr schedule = launch.getScheduleAttr();
  if (!target || !isComplete(schedule) || !target->findInstruction(schedule.getMma().getValue()))
    return launch.emitOpError("expected a target and a complete schedule for it, found none; run "
                              "--tile-select-schedule first");
  return Kernel(launch, *target);
}

bool Kernel::hasRoles() const { return !LaunchOp(launch).getOps<RolesOp>().empty(); }

int Kernel::warps() const {
  return consumerWarps() * turns() + (hasRoles() ? static_cast<int>(schedule.getProducers()) : 0);
}

RoleRegisters Kernel::registers() const {
  return divideRegisters(target, consumerWarps() * turns(), warps() - consumerWarps() * turns(),
                         static_cast<int>(schedule.getBlocks()),
                         std::min(schedule.getLhsCopy(), schedule.getWeightCopy()));
}

bool Kernel::isProducer(Operation *op) const {
  auto roles = op->getParentOfType<RolesOp>();
  return roles && roles.getProducers().isAncestor(op->getParentRegion());
}

Crew Kernel::crew(Operation *op) const {
  if (!isProducer(op))
    return {target.lanes, consumerWarps()};
  auto roles = op->getParentOfType<RolesOp>();
  // One warp is enough to drive the tensor engine, and two to copy columns of scales as well. The
  // rest are there to give up their registers.
  int all = static_cast<int>(schedule.getProducers()), warps = 1;
  roles.getProducers().walk([&](GlobalAccess access) {
    auto copy = dyn_cast<CopyOp>(access.getOperation());
    if (!copy || copy.getEngine() != CopyEngine::Tensor)
      warps = std::max(warps, access.getTileShape()[kColumn] == 1 ? std::min(all, 2) : all);
  });
  return {target.lanes, warps};
}

static MmaTiling plainTiling(const Kernel &kernel, MmaOp op) {
  ScheduleAttr schedule = kernel.schedule;
  return {&kernel.instruction(),
          op.getType().getShape(),
          {schedule.getWarps()[kRow], schedule.getWarps()[kColumn]},
          static_cast<int>(schedule.getKPack())};
}

LogicalResult Kernel::checkFit(MmaOp op) const {
  Type element = op.getLhs().getType().getElementType();
  if (failed(checkOperandType(op, target, element)))
    return failure();
  MmaTiling tiling = plainTiling(*this, op);
  auto [rows, columns] = tiling.granule();
  int bytes = instruction().elementBytes;
  if (tiling.suitsWarpgroups() && op.getType().getRows() % rows == 0 &&
      op.getType().getColumns() % columns == 0 &&
      op.getLhs().getType().getColumns() % tiling.depth() == 0 &&
      (bytes ? bytes == bytesOf(element) : bytesOf(element) > 1))
    return success();
  return op.emitOpError() << "does not fit '" << instruction().name << "' on the schedule's warps";
}

MmaTiling Kernel::tiling(MmaOp op) const {
  MmaTiling tiling = plainTiling(*this, op);
  RegisterLayoutAttr layout = op.getType().getLayout();
  tiling.exchanged = instruction().symmetric && layout && layout.getValue() != tiling.accumulator();
  return tiling;
}

LogicalResult mlir::tile::forEachKernel(Operation *root,
                                        function_ref<LogicalResult(const Kernel &)> transform) {
  SmallVector<LaunchOp> launches;
  WalkResult search = root->walk([&](Operation *op) -> WalkResult {
    if (isFusedOp(op))
      return op->emitOpError(
          "expected a 'tile.launch' in its place; run --tile-to-workgroups first");
    if (auto launch = dyn_cast<LaunchOp>(op))
      launches.push_back(launch);
    return success();
  });
  return success(!search.wasInterrupted() && llvm::all_of(launches, [&](LaunchOp launch) {
    FailureOr<Kernel> kernel = Kernel::get(launch);
    return succeeded(kernel) && succeeded(transform(*kernel));
  }));
}

LogicalResult mlir::tile::requireLayouts(LaunchOp launch, bool buffersToo) {
  WalkResult result = launch.walk([&](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes()) {
      if (auto fragment = dyn_cast<FragmentType>(type); fragment && !fragment.getLayout())
        return op->emitOpError() << "expected a layout, found " << type
                                 << "; run --tile-assign-layouts first";
      auto buffer = dyn_cast<SharedType>(type);
      if (buffersToo && (isa<ShuffleOp>(op) || (buffer && !buffer.getLayout())))
        return op->emitOpError() << "expected a shared buffer with a layout, found " << type
                                 << "; run --tile-pad-shared first";
    }
    return success();
  });
  return failure(result.wasInterrupted());
}
