// One backward sweep decides everything. When it reaches an op, it knows every kernel that reads
// the op's result, and how. The op then joins those kernels or starts one of its own.

#include "FusionPlan.h"

#include "Epilogues.h"
#include "Products.h"
#include "TypeSupport.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Shapes.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

class Planner {
public:
  /// Kernels share outputs within each of `epilogues`, and `stored` go through memory.
  Planner(HostSizes &sizes, const Epilogues &epilogues, const DenseSet<Value> &stored)
      : sizes(sizes), epilogues(epilogues), inMemory(stored) {}

  LogicalResult run(Block &block);

  /// The products whose kernel got several outputs, but cannot compute them all from the product.
  DenseSet<Operation *> findFailedSharing() const;

  FusionPlan plan;

private:
  LogicalResult visit(Operation *op);
  LogicalResult visitElementwise(ElementwiseOp op);
  void visitProduct(GroupedGemmOp op);
  LogicalResult inlineInto(Element &element);
  LogicalResult inlineIntoReaders(Value tensor);
  bool joinAsProduct(GroupedGemmOp op, ArrayRef<Element *> elements);
  bool joinAsSum(Value tensor, ArrayRef<Element *> elements);
  bool joinAsGroupInput(ExpandGroupsOp op, Element &element);
  void placeSum(Value tensor);
  void placeGroupInputs(ExpandGroupsOp op);

  Element *read(KernelPlan &kernel, Value tensor, const Access &access);
  /// Has a kernel write `tensor`: that of its epilogue if there is one with room, or else a new
  /// one.
  Element *write(Value tensor);
  bool isNeeded(Value tensor) const {
    return inMemory.contains(tensor) || readers.contains(tensor);
  }

  HostSizes &sizes;
  const Epilogues &epilogues;
  DenseMap<Operation *, KernelPlan *> epilogueKernels;
  DenseMap<Value, SmallVector<Element *, 2>> readers;
  DenseSet<Value> inMemory;
  /// Those in memory whose layout is given, so that a view of something else will not do.
  DenseSet<Value> laidOut;
};

} // namespace

static int64_t getRank(Value tensor) { return cast<ShapedType>(tensor.getType()).getRank(); }

/// Whether several kernels can repeat `op` for nothing: it broadcasts, transposes or fills.
static bool isFree(ElementwiseOp op) {
  return llvm::all_of(op.getBody()->without_terminator(), llvm::IsaPred<arith::ConstantOp>);
}

/// Whether one kernel has all of `elements`, and no more of them than a gate needs. Without the
/// second bound, a chain of shifted slices would double the work at each step.
static bool fitOneKernel(ArrayRef<Element *> elements) {
  return elements.size() <= kMaxWeights && llvm::all_of(elements, [&](Element *element) {
           return element->kernel == elements.front()->kernel;
         });
}

Element *Planner::read(KernelPlan &kernel, Value tensor, const Access &access) {
  SmallVector<Element *, 2> &known = kernel.elementsByTensor[tensor];
  for (Element *element : known)
    if (element->access == access)
      return element;
  Element *element = &kernel.elements.emplace_back(Element{&kernel, tensor, access});
  known.push_back(element);
  readers[tensor].push_back(element);
  return element;
}

Element *Planner::write(Value tensor) {
  Operation *product = getRank(tensor) == 2 ? epilogues.lookup(tensor) : nullptr;
  KernelPlan *kernel = epilogueKernels.lookup(product);
  if (!kernel || kernel->roots.size() == kMaxOutputs ||
      !llvm::equal(sizes.of(tensor), sizes.of(kernel->getOutput()),
                   [&](OpFoldResult a, OpFoldResult b) { return sizes.areEqual(a, b); }))
    kernel = &plan.kernels.emplace_back();
  if (product)
    epilogueKernels[product] = kernel;
  return kernel->roots.emplace_back(read(*kernel, tensor, getWholeAccess(getRank(tensor))));
}

LogicalResult Planner::inlineInto(Element &element) {
  KernelPlan &kernel = *element.kernel;
  element.source = Element::Source::Inlined;
  kernel.inlined.push_back(&element);

  Operation *op = element.tensor.getDefiningOp();
  int64_t numOps = 1;
  if (auto elementwise = dyn_cast<ElementwiseOp>(op)) {
    numOps = std::max<int64_t>(1, std::ssize(elementwise.getBody()->getOperations()) - 1);
    for (auto [index, input] : llvm::enumerate(elementwise.getInputs()))
      element.operands.push_back(
          read(kernel, input, pushThroughMap(element.access, elementwise.getInputMap(index))));
  } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    element.operands.push_back(
        read(kernel, slice.getSource(), pushThroughSlice(element.access, slice, sizes)));
  } else {
    element.operands.push_back(read(kernel, cast<tensor::CastOp>(op).getSource(), element.access));
  }

  kernel.numOps += numOps;
  if (kernel.numOps > kMaxBodyOps)
    return emitError(kernel.getOutput().getLoc())
           << "expected at most " << kMaxBodyOps
           << " ops in one kernel, but found more in the chain that ends here";
  return success();
}

LogicalResult Planner::inlineIntoReaders(Value tensor) {
  return success(llvm::all_of(readers.lookup(tensor),
                              [&](Element *element) { return succeeded(inlineInto(*element)); }));
}

/// Whether the same columns can be cut from block scales.
static bool startsAtBlock(const Axis &columns) {
  if (columns.isWhole())
    return true;
  std::optional<int64_t> offset = getConstantIntValue(columns.offset);
  return offset && *offset % kScaleBlock == 0 && isOneInteger(columns.stride);
}

bool Planner::joinAsProduct(GroupedGemmOp op, ArrayRef<Element *> elements) {
  if (!fitOneKernel(elements))
    return false;
  KernelPlan &kernel = *elements.front()->kernel;
  if (getRank(kernel.getOutput()) != 2 ||
      kernel.accumulators.size() + elements.size() > kMaxWeights)
    return false;

  // Columns may be sliced, since the weights can be. Rows may not: the ends count them.
  int rowDim = kernel.ends ? kernel.rowDim : elements.front()->access[0].dim;
  for (Element *element : elements) {
    const Axis &rows = element->access[0], &columns = element->access[1];
    if (rows.dim != rowDim || !rows.covers(sizes.of(op)[0], sizes) || columns.dim == Axis::kFixed)
      return false;
    if ((op.getWeightScale() && !startsAtBlock(columns)) || (kernel.scale && rowDim != 0))
      return false;
  }
  Attribute schedule = op.getScheduleAttr();
  if (kernel.ends) {
    auto other = kernel.accumulators.front()->tensor.getDefiningOp<GroupedGemmOp>();
    if (getLhsFactor(op) != getLhsFactor(other) || op.getEnds() != other.getEnds() ||
        op.getTransposeB() != other.getTransposeB() ||
        (schedule && kernel.schedule && schedule != kernel.schedule))
      return false;
  }

  kernel.ends = op.getEnds();
  kernel.rowDim = rowDim;
  if (schedule)
    kernel.schedule = schedule;
  for (Element *element : elements) {
    element->source = Element::Source::Accumulator;
    kernel.accumulators.push_back(element);
  }
  return true;
}

bool Planner::joinAsSum(Value tensor, ArrayRef<Element *> elements) {
  if (elements.size() != 1)
    return false;
  Element &element = *elements.front();
  KernelPlan &kernel = *element.kernel;
  if (!kernel.accumulators.empty() || kernel.scale ||
      getRank(kernel.getOutput()) != getRank(tensor))
    return false;
  for (auto [dim, axis, size] : llvm::enumerate(element.access, sizes.of(tensor)))
    if (std::cmp_not_equal(axis.dim, dim) || !axis.covers(size, sizes))
      return false;
  element.source = Element::Source::Accumulator;
  kernel.accumulators.push_back(&element);
  return true;
}

void Planner::placeSum(Value tensor) {
  if (inMemory.contains(tensor) || (isNeeded(tensor) && !joinAsSum(tensor, readers.lookup(tensor))))
    joinAsSum(tensor, write(tensor));
}

bool Planner::joinAsGroupInput(ExpandGroupsOp op, Element &element) {
  KernelPlan &kernel = *element.kernel;
  const Axis &rows = element.access[0];
  if (getRank(kernel.getOutput()) > 2 || !rows.covers(sizes.of(op)[0], sizes))
    return false;
  if (kernel.ends ? kernel.ends != op.getEnds() || kernel.rowDim != rows.dim
                  : !kernel.accumulators.empty() || (kernel.scale && rows.dim != 0))
    return false;
  kernel.ends = op.getEnds();
  kernel.rowDim = rows.dim;
  element.source = Element::Source::Group;
  return true;
}

void Planner::placeGroupInputs(ExpandGroupsOp op) {
  bool needsKernel = inMemory.contains(op);
  for (Element *element : readers.lookup(op))
    needsKernel |= !joinAsGroupInput(op, *element);
  if (needsKernel)
    joinAsGroupInput(op, *write(op));
}

LogicalResult Planner::visitElementwise(ElementwiseOp op) {
  Value tensor = op.getResult(0);
  if (op.getInitScale()) {
    Element *root = write(tensor);
    root->kernel->scale = op.getResult(1);
    return inlineInto(*root);
  }
  if (!inMemory.contains(tensor) && (isFree(op) || fitOneKernel(readers.lookup(tensor))))
    return inlineIntoReaders(tensor);
  if (isTransposition(op) && !laidOut.contains(tensor)) {
    plan.views.push_back(op);
    inMemory.insert(op.getInputs().front());
    return inlineIntoReaders(tensor);
  }
  return inlineInto(*write(tensor));
}

void Planner::visitProduct(GroupedGemmOp op) {
  if (inMemory.contains(op) || !joinAsProduct(op, readers.lookup(op)))
    joinAsProduct(op, write(op)->kernel->elementsByTensor.lookup(op));
}

LogicalResult Planner::visit(Operation *op) {
  if (isa<func::ReturnOp>(op)) {
    inMemory.insert_range(op->getOperands());
    laidOut.insert_range(llvm::map_range(op->getOperands(), getWrittenTensor));
  }
  if (llvm::none_of(op->getResults(), [&](Value result) { return isNeeded(result); }))
    return success();
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return visitElementwise(elementwise);
  if (isa<tensor::ExtractSliceOp, tensor::CastOp>(op)) {
    // A view of memory is in memory, and needs no kernel.
    if (inMemory.contains(op->getResult(0)))
      inMemory.insert(op->getOperand(0));
    return inlineIntoReaders(op->getResult(0));
  }

  inMemory.insert_range(getLoadedTensors(op));
  if (auto product = dyn_cast<GroupedGemmOp>(op))
    visitProduct(product);
  else if (isa<RaggedKGemmOp, BatchGemmOp>(op))
    placeSum(op->getResult(0));
  else if (isa<tensor::CollapseShapeOp>(op))
    laidOut.insert(op->getOperand(0));
  else if (isa<tensor::ConcatOp>(op))
    laidOut.insert_range(llvm::map_range(op->getOpOperands(), getWrittenPart));
  return success();
}

LogicalResult Planner::run(Block &block) {
  for (Operation &op : llvm::reverse(block))
    if (failed(visit(&op)))
      return failure();
  // These come last, so that products have the first claim on a kernel.
  for (Operation &op : block)
    if (isa<CombineOp, GatherRowsOp>(op))
      placeSum(op.getResult(0));
  for (auto expand : block.getOps<ExpandGroupsOp>())
    placeGroupInputs(expand);
  return success();
}

DenseSet<Operation *> Planner::findFailedSharing() const {
  DenseSet<Operation *> products;
  for (const KernelPlan &kernel : plan.kernels) {
    Operation *product = epilogues.lookup(kernel.getOutput());
    auto waitsForProduct = [&](const Element &element) {
      return element.source == Element::Source::Memory &&
             epilogues.lookup(element.tensor) == product;
    };
    if (kernel.roots.size() > 1 &&
        (kernel.accumulators.empty() || llvm::any_of(kernel.elements, waitsForProduct)))
      products.insert(product);
  }
  return products;
}

/// The rounded form of a product that `kernel` stores in f32, if nothing else reads the product.
static Value findRounding(const KernelPlan &kernel) {
  Value value = kernel.getOutput();
  if (!value.getDefiningOp<GroupedGemmOp>())
    return {};
  while (true) {
    auto users = llvm::filter_to_vector(value.getUsers(), [](Operation *user) {
      return !isa<tensor::DimOp>(user) && !isOpTriviallyDead(user);
    });
    auto user = users.size() == 1 ? dyn_cast<ElementwiseOp>(users.front()) : nullptr;
    if (!user || user.getInitScale() || user.getInputs().front() != value ||
        !user.getInputMap(0).isIdentity())
      return {};
    value = user.getResult(0);
    if (getElementTypeOrSelf(value).isFloat(16))
      return value;
  }
}

FailureOr<FusionPlan> tile::planFusion(func::FuncOp func, HostSizes &sizes) {
  // Whether outputs can share a kernel shows only once the sweep has reached their product. Those
  // that cannot are kept apart in a second sweep, and a third, which shares nothing, cannot fail.
  Epilogues epilogues = findEpilogues(func.front());
  // A product that joins no reader is better stored once it is rounded, which also takes a sweep.
  DenseSet<Value> stored;
  for (bool isFirst = true;; isFirst = false) {
    Planner planner(sizes, epilogues, stored);
    if (failed(planner.run(func.front())))
      return failure();
    DenseSet<Operation *> apart = planner.findFailedSharing();
    for (const KernelPlan &kernel : planner.plan.kernels)
      if (Value rounded = isFirst ? findRounding(kernel) : nullptr)
        stored.insert(rounded);
    if (apart.empty() && (!isFirst || stored.empty()))
      return std::move(planner.plan);
    for (auto [value, product] : Epilogues(epilogues))
      if (!isFirst || apart.contains(product))
        epilogues.erase(value);
  }
}
