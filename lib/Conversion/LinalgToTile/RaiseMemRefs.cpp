// Raises linalg ops on memrefs straight to fused ops, since `tile-fuse` works on tensors.
// Views of different memrefs are taken not to overlap.

#include "Product.h"
#include "Raise.h"
#include "tile/Analysis/Facts.h"
#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/Limits.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tile;
using linalg::LinalgOp;

static Value outputOf(LinalgOp op) { return op.getDpsInits()[0]; }

static bool isIdentity(ArrayRef<unsigned> loops, Value output) {
  return llvm::equal(loops, llvm::seq<unsigned>(cast<MemRefType>(output.getType()).getRank()));
}

/// Whether kernels can use each operand: a strided memref that has no memory space, or a constant.
static bool suitsKernels(LinalgOp op) {
  SetVector<Value> values(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  auto suits = [](Value value) {
    auto type = dyn_cast<MemRefType>(value.getType());
    if (!type)
      return value.getType().isIntOrIndexOrFloat() && value.getDefiningOp<arith::ConstantOp>();
    Type element = type.getElementType();
    return type.isStrided() && !type.getMemorySpace() &&
           (isComputeFloat(element) || element.isSignlessInteger(1) ||
            element.isSignlessInteger(8) || element.isSignlessInteger(32) ||
            element.isSignlessInteger(64));
  };
  return op->getNumResults() == 0 && op->getNumOperands() <= kMaxInputs &&
         llvm::all_of(values, suits) && llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
           return getIndexed(op, &operand).has_value();
         });
}

static bool isElementwise(LinalgOp op) {
  return op && isFusibleElementwise(op) && suitsKernels(op);
}

/// The nearest op in one direction that may read or write memory, if it is of linalg.
static LinalgOp neighbour(Operation *op, bool forward) {
  do
    op = forward ? op->getNextNode() : op->getPrevNode();
  while (op && (isa<memref::AllocOp>(op) || (op->getNumRegions() == 0 && isMemoryEffectFree(op))));
  return dyn_cast_or_null<LinalgOp>(op);
}

/// The memrefs whose elements an elementwise op reads.
static SmallVector<Indexed> readsOf(LinalgOp op) {
  SmallVector<Indexed> reads;
  for (auto [operand, element] :
       llvm::zip_equal(op.getOpOperandsMatchingBBargs(), op.getBlock()->getArguments()))
    if (isa<MemRefType>(operand->get().getType()) && !element.use_empty())
      reads.push_back(*getIndexed(op, operand));
  return reads;
}

namespace {

/// Consecutive linalg ops that become one kernel, which writes only the output of the last.
class Chain {
public:
  /// A chain of one elementwise op.
  explicit Chain(LinalgOp elementwise) : ops{elementwise} {}

  /// The longest chain that starts with a product, and the zero fill before it.
  Chain(LinalgOp op, const Contraction &product) : ops{op}, product(product) {
    auto fill = dyn_cast_or_null<linalg::FillOp>(neighbour(op, /*forward=*/false).getOperation());
    if (fill && outputOf(fill) == outputOf(op) &&
        matchPattern(fill.getInputs()[0], m_AnyZeroFloat()))
      zeroFill = fill;
    constexpr size_t kLongest = 64;
    for (LinalgOp next = neighbour(op, true); isElementwise(next) && ops.size() < kLongest;
         next = neighbour(next, true))
      ops.push_back(next);
    while (ops.size() > 1 && !isOneKernel())
      ops.pop_back();
  }

  /// Returns the fused op, or null if an operand cannot be viewed as the kernel needs.
  Operation *replace() {
    // The views are built aside until all are known to exist.
    Block views;
    ImplicitLocOpBuilder builder(ops.front().getLoc(), ops.front().getContext());
    builder.setInsertionPointToEnd(&views);
    Region body;
    fill(body.emplaceBlock());
    Operation *fused = product ? createProduct(builder) : createElementwise(builder);
    if (!fused)
      return nullptr;
    fused->getRegion(0).takeBody(body);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(views)))
      if (isOpTriviallyDead(&op))
        op.erase();
    ops.back()->getBlock()->getOperations().splice(Block::iterator(ops.back()),
                                                   views.getOperations());
    erase();
    return fused;
  }

private:
  Value output() const { return outputOf(ops.back()); }

  /// Whether nothing outside the chain can see what `buffer` holds.
  bool isTemporary(Value buffer) const {
    return buffer.getDefiningOp<memref::AllocOp>() &&
           llvm::all_of(buffer.getUsers(), [&](Operation *user) {
             return user == zeroFill || isa<memref::DeallocOp, memref::DimOp>(user) ||
                    llvm::is_contained(ops, dyn_cast<LinalgOp>(user));
           });
  }

  bool isOneKernel() const {
    Grouping grouping = product->grouping();
    Value first = outputOf(ops.front()), root = underlyingMemref(output());
    auto shapeOf = [](Value memref) { return cast<MemRefType>(memref.getType()).getShape(); };
    if (root == underlyingMemref(product->lhs.value) ||
        root == underlyingMemref(product->weights.value) ||
        (root == underlyingMemref(first) && output() != first) ||
        !canMergeLeading(output(), grouping.column()))
      return false;
    DenseSet<Value> written;
    int64_t reads = 1, scalarOps = 3;
    bool readsWritten = false;
    for (LinalgOp op : ops) {
      readsWritten = false;
      for (const Indexed &input : op == ops.front() ? SmallVector<Indexed>() : readsOf(op)) {
        readsWritten |= written.contains(input.value);
        std::optional<Loops> dims = grouping.flatten(input.loops);
        // Another block may have stored any element of the output but the one in hand.
        if ((written.contains(input.value) || underlyingMemref(input.value) == root) &&
            !(isIdentity(input.loops, first) &&
              (written.contains(input.value) || input.value == output())))
          return false;
        if (!dims || !canMergeLeading(input.value, input.loops.size() - dims->size() + 1))
          return false;
        reads += !written.contains(input.value);
      }
      if (shapeOf(outputOf(op)) != shapeOf(first) ||
          (outputOf(op) != output() && !isTemporary(outputOf(op))))
        return false;
      written.insert(outputOf(op));
      scalarOps += std::ssize(op.getBlock()->getOperations()) + op->getNumOperands();
    }
    return readsWritten && reads <= kMaxInputs && scalarOps <= kMaxBodyOps;
  }

  /// Builds the fused op's body, and notes its inputs.
  void fill(Block &body) {
    Location location = ops.front().getLoc();
    OpBuilder builder(location.getContext());
    builder.setInsertionPointToEnd(&body);
    DenseMap<Value, Value> written;
    auto read = [&](const Indexed &input) -> Value {
      if (Value element = written.lookup(input.value))
        return element;
      inputs.push_back(input);
      return body.addArgument(getElementTypeOrSelf(input.value), location);
    };
    if (product) {
      LinalgOp op = ops.front();
      Value sum = body.addArgument(builder.getF32Type(), location);
      Value old = zeroFill ? Value() : read(*getIndexed(op, op.getDpsInitOperand(0)));
      written[outputOf(op)] =
          finishSum(builder, location, sum, old, getElementTypeOrSelf(outputOf(op)));
    }
    for (LinalgOp op : llvm::drop_begin(ops, product ? 1 : 0)) {
      IRMapping mapping;
      auto copyConstant = [&](Value outer) {
        return builder.clone(*outer.getDefiningOp(), mapping)->getResult(0);
      };
      visitUsedValuesDefinedAbove(op->getRegions(),
                                  [&](OpOperand *use) { copyConstant(use->get()); });
      for (auto [operand, element] :
           llvm::zip_equal(op.getOpOperandsMatchingBBargs(), op.getBlock()->getArguments()))
        if (!element.use_empty())
          mapping.map(Value(element), isa<MemRefType>(operand->get().getType())
                                          ? read(*getIndexed(op, operand))
                                          : copyConstant(operand->get()));
      for (Operation &scalar : op.getBlock()->without_terminator())
        builder.clone(scalar, mapping);
      written[outputOf(op)] = mapping.lookup(op.getBlock()->getTerminator()->getOperand(0));
    }
    YieldOp::create(builder, location, written[output()]);
    raiseSilus(body);
  }

  SmallVector<Value> inputValues() const {
    return llvm::map_to_vector(inputs, [](const Indexed &input) { return input.value; });
  }

  ArrayAttr inputMaps(Builder &builder, unsigned loops) const {
    return builder.getAffineMapArrayAttr(llvm::map_to_vector(inputs, [&](const Indexed &input) {
      return AffineMap::getMultiDimMapWithTargets(loops, input.loops, builder.getContext());
    }));
  }

  Operation *createElementwise(ImplicitLocOpBuilder &builder) {
    return ElementwiseOp::create(builder, TypeRange(), inputValues(), output(),
                                 /*init_scale=*/Value(),
                                 inputMaps(builder, ops.front().getNumLoops()));
  }

  /// A view with the `wanted` loops, the first `count` of which can be merged, or else null.
  static Value arrange(ImplicitLocOpBuilder &builder, const Indexed &operand,
                       ArrayRef<unsigned> wanted, unsigned count) {
    if (operand.loops.size() != wanted.size())
      return nullptr;
    auto order = llvm::map_to_vector(wanted, [&](unsigned loop) -> unsigned {
      return llvm::find(operand.loops, loop) - operand.loops.begin();
    });
    // A transposition would forget that dynamic strides are dense.
    Value view = operand.value;
    if (AffineMap map = AffineMap::getPermutationMap(order, builder.getContext());
        !map.isIdentity())
      view = memref::TransposeOp::create(builder, view, AffineMapAttr::get(map));
    return canMergeLeading(view, count) ? view : nullptr;
  }

  Operation *createProduct(ImplicitLocOpBuilder &builder) {
    Grouping grouping = product->grouping();
    Value lhs = arrange(builder, product->lhs, product->wantedLhsLoops(), grouping.column());
    Value weights =
        arrange(builder, product->weights, product->wantedWeightsLoops(), grouping.groupLoops);
    if (!lhs || !weights || getElementTypeOrSelf(lhs) != getElementTypeOrSelf(weights) ||
        !canMergeLeading(outputOf(ops.front()), grouping.column()))
      return nullptr;
    for (Indexed &input : inputs) {
      Loops dims = *grouping.flatten(input.loops);
      input = {mergeLeading(builder, input.value, input.loops.size() - dims.size() + 1), dims};
    }
    Value ends = createEnds(builder, lhs, grouping);
    lhs = mergeLeading(builder, lhs, grouping.column());
    weights = mergeLeading(builder, weights, grouping.groupLoops);
    Value matrix = mergeLeading(builder, output(), grouping.column());
    return FusedGemmOp::create(
        builder, TypeRange(), lhs, weights, ends, /*lhs_rows=*/Value(), /*lhs_scale=*/Value(),
        /*weight_scales=*/ValueRange(), inputValues(), matrix, /*init_scale=*/Value(),
        inputMaps(builder, FusedGemmOp::kDepth), product->transposesWeights(),
        /*transpose=*/false, /*schedule=*/nullptr);
  }

  /// Erases the ops, and the temporaries that nothing needs any more.
  void erase() {
    SetVector<Value> buffers(llvm::from_range, llvm::map_range(ops, outputOf));
    for (LinalgOp op : ops)
      op->erase();
    if (zeroFill)
      zeroFill->erase();
    for (Value buffer : buffers) {
      auto alloc = buffer.getDefiningOp<memref::AllocOp>();
      if (!alloc || !llvm::all_of(buffer.getUsers(), llvm::IsaPred<memref::DeallocOp>))
        continue;
      for (Operation *user : llvm::make_early_inc_range(buffer.getUsers()))
        user->erase();
      alloc.erase();
    }
  }

  SmallVector<LinalgOp> ops;
  std::optional<Contraction> product;
  Operation *zeroFill = nullptr;
  SmallVector<Indexed> inputs;
};

} // namespace

/// The linalg ops on memrefs that run on the host.
static SmallVector<LinalgOp> findCandidates(Operation *function) {
  SmallVector<LinalgOp> candidates;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto linalgOp = dyn_cast<LinalgOp>(op); linalgOp && suitsKernels(linalgOp))
      candidates.push_back(linalgOp);
    // The regions of other ops may run on a device, or on many threads at once.
    return op == function || isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::IndexSwitchOp,
                                 scf::ExecuteRegionOp>(op)
               ? WalkResult::advance()
               : WalkResult::skip();
  });
  return candidates;
}

void tile::raiseMemRefs(Operation *function) {
  DenseSet<Value> onDevice;
  auto replace = [&](Chain chain) {
    if (Operation *fused = chain.replace())
      onDevice.insert_range(llvm::map_range(fused->getOperands(), underlyingMemref));
  };
  SmallVector<std::pair<LinalgOp, Contraction>> products;
  for (LinalgOp op : findCandidates(function))
    if (std::optional<Contraction> product = Contraction::match(op))
      products.emplace_back(op, *product);
  for (auto &[op, product] : products)
    replace(Chain(op, product));

  auto belongsOnDevice = [&](LinalgOp op) {
    return llvm::any_of(*op.getBlock(),
                        [](Operation &scalar) { return matchSilu(&scalar) != nullptr; }) ||
           llvm::any_of(op->getOperands(), [&](Value operand) {
             return onDevice.contains(underlyingMemref(operand));
           });
  };
  for (size_t known = SIZE_MAX; std::exchange(known, onDevice.size()) != onDevice.size();)
    for (LinalgOp op : findCandidates(function))
      if (isElementwise(op) && belongsOnDevice(op))
        replace(Chain(op));
}
