// One backward sweep decides everything. When it reaches an op, it knows every kernel that reads
// the op's result, and how. The op then joins those kernels or starts one of its own.

#include "FusionPlan.h"

#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/TensorOps.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

class Planner {
public:
  explicit Planner(HostSizes &sizes) : sizes(sizes) {}

  FailureOr<std::deque<KernelPlan>> run(Block &block);

private:
  LogicalResult visit(Operation *op);
  LogicalResult inlineInto(Element &element);
  bool joinAsProduct(GroupedGemmOp op, ArrayRef<Element *> elements);
  bool joinAsGroupInput(ExpandGroupsOp op, Element &element);
  void placeGroupInputs(ExpandGroupsOp op);

  Element *read(KernelPlan &kernel, Value tensor, const Access &access);
  Element *startKernel(Value tensor);

  HostSizes &sizes;
  std::deque<KernelPlan> kernels;
  DenseMap<Value, SmallVector<Element *, 2>> readers;
  DenseSet<Value> inMemory;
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

Element *Planner::startKernel(Value tensor) {
  KernelPlan &kernel = kernels.emplace_back();
  return kernel.root = read(kernel, tensor, getWholeAccess(getRank(tensor)));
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
    return emitError(kernel.root->tensor.getLoc())
           << "expected at most " << kMaxBodyOps
           << " ops in one kernel, but found more in the chain that ends here";
  return success();
}

bool Planner::joinAsProduct(GroupedGemmOp op, ArrayRef<Element *> elements) {
  if (!fitOneKernel(elements))
    return false;
  KernelPlan &kernel = *elements.front()->kernel;
  if (getRank(kernel.root->tensor) != 2 ||
      kernel.accumulators.size() + elements.size() > kMaxWeights)
    return false;

  // Columns may be sliced, since the weights can be. Rows may not: the ends count them.
  int rowDim = kernel.ends ? kernel.rowDim : elements.front()->access[0].dim;
  for (Element *element : elements) {
    const Axis &rows = element->access[0], &columns = element->access[1];
    if (rows.dim != rowDim || !rows.covers(sizes.of(op)[0], sizes) || columns.dim == Axis::kFixed)
      return false;
  }
  Attribute schedule = op.getScheduleAttr();
  if (kernel.ends) {
    auto other = kernel.accumulators.front()->tensor.getDefiningOp<GroupedGemmOp>();
    if (op.getLhs() != other.getLhs() || op.getEnds() != other.getEnds() ||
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

bool Planner::joinAsGroupInput(ExpandGroupsOp op, Element &element) {
  KernelPlan &kernel = *element.kernel;
  const Axis &rows = element.access[0];
  if (getRank(kernel.root->tensor) > 2 || !rows.covers(sizes.of(op)[0], sizes))
    return false;
  if (kernel.ends && (kernel.ends != op.getEnds() || kernel.rowDim != rows.dim))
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
    joinAsGroupInput(op, *startKernel(op));
}

LogicalResult Planner::visit(Operation *op) {
  if (isa<func::ReturnOp>(op))
    inMemory.insert_range(op->getOperands());
  if (op->getNumResults() != 1)
    return success();
  Value tensor = op->getResult(0);
  bool stored = inMemory.contains(tensor);
  SmallVector<Element *, 2> elements = readers.lookup(tensor);
  if (!stored && elements.empty())
    return success();

  auto inlineAll = [&] {
    return success(
        llvm::all_of(elements, [&](Element *element) { return succeeded(inlineInto(*element)); }));
  };
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<tensor::ExtractSliceOp, tensor::CastOp>([&](auto view) {
        // A view of memory is in memory, and needs no kernel.
        if (stored)
          inMemory.insert(view.getSource());
        return inlineAll();
      })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp>([&](auto reshape) {
        inMemory.insert(reshape.getSrc());
        return success();
      })
      .Case([&](ElementwiseOp elementwise) {
        if (!stored && (isFree(elementwise) || fitOneKernel(elements)))
          return inlineAll();
        return inlineInto(*startKernel(tensor));
      })
      .Case([&](GroupedGemmOp product) {
        inMemory.insert_range(op->getOperands());
        if (stored || !joinAsProduct(product, elements))
          joinAsProduct(product, startKernel(tensor));
        return success();
      })
      .Case([&](ExpandGroupsOp expand) {
        inMemory.insert_range(ValueRange{expand.getValues(), expand.getEnds()});
        return success();
      })
      .Case([&](FusedGemmOp fused) {
        inMemory.insert_range(fused.getDpsInputs());
        return success();
      })
      .Default(success());
}

FailureOr<std::deque<KernelPlan>> Planner::run(Block &block) {
  for (Operation &op : llvm::reverse(block))
    if (failed(visit(&op)))
      return failure();
  // These come last, so that products have the first claim on how a kernel's rows are grouped.
  for (auto expand : block.getOps<ExpandGroupsOp>())
    placeGroupInputs(expand);
  return std::move(kernels);
}

FailureOr<std::deque<KernelPlan>> tile::planFusion(func::FuncOp func, HostSizes &sizes) {
  return Planner(sizes).run(func.front());
}
