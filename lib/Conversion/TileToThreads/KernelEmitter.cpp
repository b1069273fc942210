// Walks a workgroup program, and carries its values and its control flow over to the kernel.

#include "tile/Conversion/KernelEmitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace mlir::tile;

static const RegisterLayout &layoutOf(Value fragment) {
  return cast<FragmentType>(fragment.getType()).getLayout().getValue();
}

/// A name that every assembler takes, whatever the user called the function.
static std::string plainName(StringRef name) {
  constexpr size_t kLongest = 64;
  std::string plain = "tile_";
  for (char letter : name.take_front(kLongest))
    plain += llvm::isAlnum(letter) ? letter : '_';
  return plain;
}

LogicalResult KernelEmitter::convert(ModuleOp module, Vendor vendor, Factory factory) {
  SymbolTable symbols(module);
  for (auto host : llvm::to_vector(module.getOps<func::FuncOp>())) {
    gpu::GPUModuleOp kernels;
    int count = 0;
    auto convertOne = [&](const Kernel &kernel) -> LogicalResult {
      LaunchOp launch = kernel.launch;
      if (kernel.target.vendor != vendor)
        return launch.emitOpError() << "is scheduled for " << kernel.target.name
                                    << ", which the other vendor's conversion lowers";
      if (failed(prepareForEmission(kernel)))
        return failure();
      ImplicitLocOpBuilder builder(launch.getLoc(), module.getContext());
      if (!kernels) {
        kernels = gpu::GPUModuleOp::create(builder, plainName(host.getName()));
        kernels->setAttr(TileDialect::kTargetAttr, builder.getStringAttr(kernel.target.name));
        symbols.insert(kernels, Block::iterator(host));
        module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(), builder.getUnitAttr());
      }
      builder.setInsertionPointToEnd(kernels.getBody());
      auto function =
          gpu::GPUFuncOp::create(builder, (kernels.getName() + "_k" + Twine(count++)).str(),
                                 builder.getFunctionType({}, {}));
      function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
      factory(kernel, function)->run();
      return success();
    };
    if (failed(forEachKernel(host, convertOne)))
      return failure();
  }
  return success();
}

KernelEmitter::KernelEmitter(const Kernel &kernel, gpu::GPUFuncOp function)
    : kernel(kernel), function(function), builder(function.getLoc(), function.getContext()),
      host(function.getLoc(), kernel.launch), crew{kernel.target.lanes, kernel.consumerWarps()} {}

/// The emitter computes whatever an op might need, and most ops need less.
static void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    for (Region &region : op.getRegions())
      llvm::for_each(region, eraseDeadOps);
    if (op.getNumRegions() == 0 && isOpTriviallyDead(&op))
      op.erase();
  }
}

void KernelEmitter::run() {
  LaunchOp launch = kernel.launch;
  Block &body = function.front();
  builder.setInsertionPointToEnd(&body);
  Int thread = threadId();
  entryEnd = &body.back();
  lane = thread % crew.lanes;
  // A broadcast tells the back end that the number is the same throughout the warp.
  warp = broadcast(thread / crew.lanes, i32(0));
  scalars.map(launch.getBody()->getArgument(0), blockId().toIndex());
  turn = i32(0);
  beginKernel();
  emitBlock(*launch.getBody());
  endKernel();
  gpu::ReturnOp::create(builder);
  eraseDeadOps(body);
  function.setFunctionType(builder.getFunctionType(body.getArgumentTypes(), {}));
  int threads = kernel.warps() * crew.lanes;
  function.setKnownBlockSize(ArrayRef{threads, 1, 1});

  Value one = Int::index(host, 1);
  std::optional<gpu::KernelDim3> cluster;
  if (kernel.schedule.getCluster() > 1)
    cluster = {Int::index(host, kernel.schedule.getCluster()), one, one};
  annotate(gpu::LaunchFuncOp::create(
      host, function, {launch.getBlocks(), one, one}, {Int::index(host, threads), one, one},
      Int::i32(host, *launch.getSharedBytes()), arguments, nullptr, {}, cluster));
  launch.erase();
}

Value KernelEmitter::atEntry(function_ref<Value()> build) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfter(entryEnd);
  Value value = build();
  entryEnd = &*std::prev(builder.getInsertionPoint());
  return value;
}

Value KernelEmitter::addArgument(Value hostValue) {
  arguments.push_back(hostValue);
  return function.front().addArgument(hostValue.getType(), hostValue.getLoc());
}

Int KernelEmitter::scalar(Value value) {
  if (!scalars.contains(value)) {
    auto constant = value.getDefiningOp<arith::ConstantOp>();
    scalars.map(value, constant ? atEntry([&] { return builder.clone(*constant)->getResult(0); })
                                : addArgument(value));
  }
  return {builder, scalars.lookup(value)};
}

Int KernelEmitter::countBits(Int bits) {
  return Int(builder, math::CtPopOp::create(builder, bits)).toI32();
}

Int KernelEmitter::prefixSum(Int value) {
  Int own(builder, lane);
  for (int distance = 1; distance < crew.lanes; distance *= 2)
    value = value + (own >= distance).select(shuffle(value, own - distance), 0);
  return value;
}

Value KernelEmitter::pack(ArrayRef<Value> elements) {
  if (auto whole = elements.front().getDefiningOp<vector::ToElementsOp>();
      whole && llvm::equal(whole.getResults(), elements))
    return whole.getSource();
  auto type = VectorType::get(static_cast<int64_t>(elements.size()), elements.front().getType());
  return vector::FromElementsOp::create(builder, type, elements);
}

Registers KernelEmitter::unpack(Value vector) {
  return vector::ToElementsOp::create(builder, vector).getResults();
}

void KernelEmitter::when(Int condition, function_ref<void()> then, function_ref<void()> otherwise) {
  if (condition.isAlwaysTrue())
    return then();
  if (condition.isAlwaysFalse())
    return otherwise ? otherwise() : void();
  auto branch = scf::IfOp::create(builder, condition, static_cast<bool>(otherwise));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(branch.thenYield());
  then();
  if (otherwise) {
    builder.setInsertionPoint(branch.elseYield());
    otherwise();
  }
}

void KernelEmitter::pin(ArrayRef<Value *> values) {
  SmallVector<Value> operands(llvm::make_pointee_range(values));
  auto types = llvm::to_vector(ValueRange(operands).getTypes());
  auto constraints =
      llvm::map_to_vector(types, [&](Type type) { return std::string{'=', registerClass(type)}; });
  for (size_t index = 0; index < values.size(); ++index)
    constraints.push_back(std::to_string(index));
  bool isSingle = values.size() == 1;
  Type result =
      isSingle ? types.front() : LLVM::LLVMStructType::getLiteral(builder.getContext(), types);
  Value pinned = LLVM::InlineAsmOp::create(builder, result, operands, "",
                                           llvm::join(constraints, ","), /*has_side_effects=*/true,
                                           /*is_align_stack=*/false, LLVM::TailCallKind::None,
                                           nullptr, nullptr)
                     .getRes();
  for (auto [index, value] : llvm::enumerate(values))
    *value = isSingle ? pinned
                      : LLVM::ExtractValueOp::create(builder, pinned, static_cast<int64_t>(index));
}

/// Left alone, LLVM computes the epilogue's addresses before the first tile, and the loop over K
/// has no registers to keep them in.
void KernelEmitter::beginEpilogue(Operation *) { renameLane(); }

void KernelEmitter::renameLane() {
  Value opaque = lane;
  pin(&opaque);
  lane = Int(builder, opaque) % crew.lanes;
}

Value KernelEmitter::variable(Int initial) {
  auto space = gpu::AddressSpaceAttr::get(builder.getContext(), gpu::AddressSpace::Private);
  auto type = MemRefType::get({}, initial.type(), AffineMap(), space);
  Value cell = atEntry([&] { return memref::AllocaOp::create(builder, type); });
  store(cell, initial);
  return cell;
}

/// The values that stand for `values` across a region's boundary.
SmallVector<Value> KernelEmitter::carry(ValueRange values) {
  SmallVector<Value> carried;
  for (Value value : values) {
    if (!isa<FragmentType>(value.getType())) {
      carried.push_back(scalar(value));
      continue;
    }
    ArrayRef<Value> registers = fragments[value];
    size_t width = std::gcd<size_t>(registers.size(), carriedWidth());
    for (size_t first = 0; first < registers.size(); first += width)
      carried.push_back(width == 1 ? registers[first] : pack(registers.slice(first, width)));
  }
  return carried;
}

/// The inverse of `carry`.
void KernelEmitter::receive(ValueRange values, ValueRange carried) {
  auto next = carried.begin();
  for (Value value : values) {
    auto type = dyn_cast<FragmentType>(value.getType());
    if (!type) {
      scalars.map(value, *next++);
      continue;
    }
    Registers registers;
    while (std::cmp_less(registers.size(), count(type.getLayout().getValue().registers))) {
      Value part = *next++;
      llvm::append_range(registers,
                         isa<VectorType>(part.getType()) ? unpack(part) : Registers{part});
    }
    fragments[value] = std::move(registers);
  }
}

void KernelEmitter::emitFor(scf::ForOp op) {
  // The loop is in its place before it is filled, so that the body can put code ahead of it.
  auto loop = scf::ForOp::create(
      builder, scalar(op.getLowerBound()), scalar(op.getUpperBound()), scalar(op.getStep()),
      carry(op.getInitArgs()), [](OpBuilder &, Location, Value, ValueRange) {},
      op.getUnsignedCmp());
  builder.setInsertionPointToStart(loop.getBody());
  scalars.map(op.getInductionVar(), loop.getInductionVar());
  receive(op.getRegionIterArgs(), loop.getRegionIterArgs());
  emitBlock(*op.getBody());
  builder.setInsertionPointAfter(loop);
  receive(op.getResults(), loop.getResults());
}

void KernelEmitter::emitBranch(Operation *op) {
  // The types of the results are known only once the regions have been emitted.
  OperationState state(builder.getLoc(), op->getName(), Value(scalar(op->getOperand(0))), {},
                       op->getAttrs());
  for (Region &region : op->getRegions()) {
    Region *copy = state.addRegion();
    if (region.empty())
      continue;
    OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(copy);
    emitBlock(region.front());
    state.types.assign(llvm::to_vector(copy->front().getTerminator()->getOperandTypes()));
  }
  receive(op->getResults(), builder.create(state)->getResults());
}

void KernelEmitter::fill(Value fragment, Value element) {
  fragments[fragment] = Registers(count(layoutOf(fragment).registers), element);
}

void KernelEmitter::emitSplat(SplatOp op) {
  fill(op, scalar(op.getValue()));
  // Otherwise the registers are filled before the branch that yields them, or in each version of a
  // loop anew.
  auto wouldMove = [](Operation *user) {
    return isa<scf::YieldOp>(user) ||
           (isa<scf::ForOp>(user) && isa<scf::IndexSwitchOp>(user->getParentOp()));
  };
  if (op.getType().getElementType().isF32() && !op->use_empty() &&
      llvm::all_of(op->getUsers(), wouldMove))
    pin(llvm::to_vector(llvm::make_pointer_range(fragments[op])));
}

void KernelEmitter::emitSlice(SliceOp op) {
  const Factors &whole = op.getSource().getType().getLayout().getValue().registers;
  const Factors &band = op.getType().getLayout().getValue().registers;
  std::map<Point, Value> values;
  for (auto [number, value] : llvm::enumerate(fragments[op.getSource()]))
    values[locate(whole, static_cast<int>(number))] = value;
  Registers registers;
  for (int number = 0; number < count(band); ++number)
    registers.push_back(values[locate(band, number) + Point{static_cast<int>(op.getRow()), 0}]);
  fragments[op] = std::move(registers);
}

void KernelEmitter::emitUnzip(UnzipOp op) {
  const Registers &pairs = fragments[op.getSource()];
  Registers registers;
  for (size_t number = op.getColumn(); number < pairs.size(); number += 2)
    registers.push_back(pairs[number]);
  fragments[op] = std::move(registers);
}

void KernelEmitter::emitBlock(Block &block) {
  for (Operation &op : block) {
    builder.setLoc(op.getLoc());
    emit(&op);
    if (isa<ForTilesOp>(op.getParentOp()) && isa<RegionBranchOpInterface>(op) &&
        llvm::any_of(op.getResults(), [](Value result) {
          return isa<FragmentType>(result.getType()) &&
                 llvm::none_of(result.getUsers(), llvm::IsaPred<scf::ForOp>);
        }))
      beginEpilogue(&op);
  }
}

void KernelEmitter::emit(Operation *operation) {
  TypeSwitch<Operation *>(operation)
      .Case([&](scf::ForOp op) { emitFor(op); })
      .Case<scf::IfOp, scf::IndexSwitchOp>([&](Operation *op) { emitBranch(op); })
      .Case([&](scf::YieldOp op) { scf::YieldOp::create(builder, carry(op.getOperands())); })
      .Case([&](ForTilesOp op) { emitTileLoop(op); })
      .Case([&](OrderTileOp) { orderTile(); })
      // A chip that can act on this does so as the kernel begins.
      .Case([](PrefetchExpertsOp) {})
      .Case([&](BarrierOp op) { synchronize(static_cast<int>(op.getTeams())); })
      .Case<RingOp, AcquireOp, CommitOp, WaitOp, ReleaseOp>([&](Operation *op) { emitRingOp(op); })
      .Case([&](AllocOp op) { buffers.map(op.getBuffer(), i32(*op.getOffset())); })
      .Case([&](LoadOp op) { fragments[op] = loadWindow(op, layoutOf(op), provenWidth(op)); })
      .Case([&](StoreOp op) {
        storeWindow(op, layoutOf(op.getTile()), provenWidth(op), fragments[op.getTile()]);
      })
      .Case([&](CopyOp op) { emitCopy(op); })
      .Case([&](CopyOutOp op) { copyOutByThreads(op); })
      .Case(
          [&](ReadOp op) { fragments[op] = sharedReader(op.getBuffer(), readAccess(op))({0, 0}); })
      .Case([&](WriteOp op) {
        writeShared(op.getBuffer(), {layoutOf(op.getFragment()), Direction::Write},
                    fragments[op.getFragment()]);
      })
      .Case([&](GroupRangeOp op) { emitGroupRange(op); })
      .Case([&](SortSlotsOp op) { emitSortSlots(op); })
      .Case([&](RowPeakOp op) { emitRowPeak(op); })
      .Case([&](KeepOp op) { emitKeep(op); })
      .Case([&](MmaOp op) { emitMma(op); })
      .Case([&](SplatOp op) { emitSplat(op); })
      .Case([&](ub::PoisonOp op) {
        fill(op, ub::PoisonOp::create(builder, cast<FragmentType>(op.getType()).getElementType()));
      })
      .Case([&](MapOp op) { emitMap(op); })
      .Case([&](SliceOp op) { emitSlice(op); })
      .Case([&](UnzipOp op) { emitUnzip(op); })
      .Case([&](memref::DimOp op) {
        scalars.map(op.getResult(), size(op.getSource(), static_cast<int>(*op.getConstantIndex())));
      })
      .Default([&](Operation *op) {
        for (Value operand : op->getOperands())
          scalar(operand);
        builder.clone(*op, scalars);
      });
}
