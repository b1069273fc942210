// A scheduled `tile.launch`, and what follows from its schedule and its target.

#ifndef TILE_ANALYSIS_KERNEL_H
#define TILE_ANALYSIS_KERNEL_H

#include "tile/Dialect/WorkgroupOps.h"
#include "tile/Target/Target.h"

namespace mlir::tile {

/// Whether `op` is one of the fused ops, each of which becomes a kernel.
bool isFusedOp(Operation *op);

/// The target that `op` names, or else the function around it. Null if there is none.
const Target *targetOf(Operation *op);

/// Whether `tile-select-schedule` has filled the schedule in.
bool isComplete(ScheduleAttr schedule);

/// The blocks of a cluster along the rows and the columns.
Point clusterShape(ScheduleAttr schedule);

/// Reports an error at `op` unless the target can multiply `element`s. It never takes one family of
/// 8-bit floats for the other.
LogicalResult checkOperandType(Operation *op, const Target &target, Type element);

/// The registers of a thread in each role.
struct RoleRegisters {
  int consumer = 0;
  int producer = 0;
  /// The roles start with equal shares and trade them.
  bool traded = false;
};

RoleRegisters divideRegisters(const Target &target, int consumers, int producers, int blocks,
                              CopyEngine slowestEngine);

class Kernel {
public:
  /// Reports an error if the launch has no target or no complete schedule yet.
  static FailureOr<Kernel> get(LaunchOp launch);

  LaunchOp launch;
  const Target &target;
  ScheduleAttr schedule;

  /// The warps that compute.
  int consumerWarps() const { return schedule.getWarps()[kRow] * schedule.getWarps()[kColumn]; }
  /// The sets of such warps, once the roles are split.
  int turns() const { return hasRoles() ? std::max(1, static_cast<int>(schedule.getTurns())) : 1; }
  /// With the producers, once the roles are split.
  int warps() const;
  bool hasRoles() const;
  bool hasQueue() const { return hasRoles() && schedule.getDeal() == Dealing::Queue; }
  RoleRegisters registers() const;

  bool isProducer(Operation *op) const;
  /// The threads that execute `op`.
  Crew crew(Operation *op) const;

  const MatrixInstruction &instruction() const {
    return *target.findInstruction(schedule.getMma().getValue());
  }
  bool multipliesInSharedMemory() const {
    return instruction().kind == MatrixInstruction::Kind::Warpgroup;
  }

  /// Reports an error unless the schedule's instruction and warps can compute the op.
  LogicalResult checkFit(MmaOp op) const;
  /// The operands are exchanged if the op's layout says so.
  MmaTiling tiling(MmaOp op) const;

private:
  Kernel(LaunchOp launch, const Target &target)
      : launch(launch), target(target), schedule(launch.getScheduleAttr()) {}
};

/// Calls `transform` on each kernel under `root`, until one fails.
LogicalResult forEachKernel(Operation *root, function_ref<LogicalResult(const Kernel &)> transform);

/// Reports an error that names the pass to run, unless every fragment has a layout, and with
/// `buffersToo` every shared buffer.
LogicalResult requireLayouts(LaunchOp launch, bool buffersToo);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_KERNEL_H
