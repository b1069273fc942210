// Evaluates a host function symbolically. Each index becomes a scalar of the manifest, and each
// memref the scalars of its address, offset, sizes and strides.

#include "Manifest.h"

#include "tile/Analysis/Facts.h"
#include "tile/Conversion/KernelPasses.h"
#include "tile/Dialect/TensorOps.h"
#include "tile/Dialect/WorkgroupOps.h"
#include "tile/Runtime/Types.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

using namespace mlir;
using namespace mlir::tile;
using runtime::ScalarId;
using Kind = runtime::Scalar::Kind;

namespace {

/// Offsets and strides count elements.
struct View {
  ScalarId base = 0, offset = 0;
  std::vector<ScalarId> sizes, strides;
};

class Translator {
public:
  explicit Translator(func::FuncOp function) : function(function) {}

  FailureOr<runtime::Entry> run() {
    entry.name = function.getName();
    variant.workspaceBytes = constant(0);
    if (function.getNumResults() != 0 || !function.getBody().hasOneBlock())
      return function.emitError(
          "expected a function of one block whose results are tensors that tile ops compute");
    for (BlockArgument argument : function.getArguments())
      if (failed(addTensor(argument)))
        return failure();
    for (Operation &op : function.front())
      if (failed(translate(&op)))
        return op.emitOpError(
            "cannot be lowered: the host only computes sizes and launches kernels");
    for (auto [index, shape] : llvm::enumerate(variant.resultShapes))
      if (llvm::is_contained(shape, -1))
        return function.emitError()
               << "expected a 'tile.result_shape' for the dynamic sizes of result " << index;
    entry.variants.push_back(std::move(variant));
    return std::move(entry);
  }

private:
  ScalarId make(Kind kind, int64_t a = 0, int64_t b = 0) {
    auto [known, isNew] =
        numbering.try_emplace({kind, a, b}, static_cast<ScalarId>(variant.scalars.size()));
    if (isNew)
      variant.scalars.push_back({kind, a, b});
    return known->second;
  }
  ScalarId constant(int64_t number) { return make(Kind::Constant, number); }
  ScalarId add(ScalarId a, ScalarId b) {
    return a == constant(0) ? b : b == constant(0) ? a : make(Kind::Add, a, b);
  }
  ScalarId times(ScalarId a, ScalarId b) {
    if (a == constant(0) || b == constant(1))
      return a;
    return b == constant(0) || a == constant(1) ? b : make(Kind::Mul, a, b);
  }
  ScalarId negation(ScalarId truth) { return make(Kind::Equal, truth, constant(0)); }
  ScalarId of(OpFoldResult integer) {
    std::optional<int64_t> number = getConstantIntValue(integer);
    return number ? constant(*number) : scalars.at(cast<Value>(integer));
  }

  std::vector<ScalarId> denseStrides(ArrayRef<ScalarId> sizes) {
    std::vector<ScalarId> strides(sizes.size(), constant(1));
    for (size_t dim = sizes.size(); dim > 1; --dim)
      strides[dim - 2] = times(strides[dim - 1], sizes[dim - 1]);
    return strides;
  }

  std::vector<ScalarId> mixedSizes(MemRefType type, ValueRange dynamic) {
    std::vector<ScalarId> sizes;
    for (int64_t dim = 0; dim < type.getRank(); ++dim)
      sizes.push_back(type.isDynamicDim(dim) ? of(dynamic[type.getDynamicDimIndex(dim)])
                                             : constant(type.getDimSize(dim)));
    return sizes;
  }

  LogicalResult addTensor(BlockArgument argument) {
    unsigned index = argument.getArgNumber();
    auto type = dyn_cast<MemRefType>(argument.getType());
    std::string name;
    llvm::raw_string_ostream(name) << getElementTypeOrSelf(argument);
    std::optional<runtime::ElementType> element = runtime::parseElementType(name);
    bool isResult = function.getArgAttr(index, "bufferize.result") != nullptr;
    if (!type || !element || !type.isStrided() || type.getMemorySpace() ||
        type.getStridesAndOffset().second > 0 ||
        (isResult ? !type.getLayout().isIdentity() : !entry.results.empty()))
      return emitError(argument.getLoc()) << "expected tensors or strided memrefs of floats or "
                                             "integers, and dense results last, found "
                                          << argument.getType();

    runtime::TensorType tensor{*element, {}};
    View view{make(Kind::Address, index), constant(0)};
    for (auto [dim, size] : llvm::enumerate(type.getShape())) {
      tensor.shape.push_back(ShapedType::isDynamic(size) ? runtime::kDynamic : size);
      view.sizes.push_back(ShapedType::isDynamic(size)
                               ? make(Kind::Size, index, static_cast<int64_t>(dim))
                               : constant(size));
    }
    view.strides = denseStrides(view.sizes);
    if (isResult) {
      entry.results.push_back(tensor);
      variant.resultShapes.push_back(type.hasStaticShape() ? view.sizes
                                                           : std::vector<ScalarId>{-1});
    } else {
      entry.arguments.push_back(tensor);
      place(argument, view);
    }
    views[argument] = view;
    return success();
  }

  /// Records what the kernels assume of an argument.
  void place(BlockArgument argument, View &view) {
    auto type = cast<MemRefType>(argument.getType());
    unsigned index = argument.getArgNumber();
    auto promise = [&](StringRef name, int otherwise) {
      auto attr = function.getArgAttrOfType<IntegerAttr>(index, name);
      return attr ? static_cast<int>(
                        std::gcd<int64_t>(attr.getValue().getSExtValue(), runtime::kFullAlignment))
                  : otherwise;
    };
    bool dense = type.getLayout().isIdentity();
    int contiguous = dense ? static_cast<int>(type.getRank()) - 1 : contiguousDim(type);
    variant.placements.push_back(
        {dense, contiguous, promise(TileDialect::kAddressAlignmentAttr, runtime::kFullAlignment),
         promise(TileDialect::kRowAlignmentAttr, bytesOf(type.getElementType()))});
    for (auto [dim, stride] : llvm::enumerate(type.getStridesAndOffset().first)) {
      if (dense || std::cmp_equal(dim, contiguous)) {
        view.strides[dim] = dense ? view.strides[dim] : constant(1);
        continue;
      }
      view.strides[dim] = make(Kind::Stride, index, static_cast<int64_t>(dim));
      if (ShapedType::isStatic(stride))
        variant.checks.push_back(
            {make(Kind::Equal, view.strides[dim], constant(stride)),
             "expected argument " + std::to_string(index) + " to have the strides of its type"});
    }
  }

  LogicalResult define(Operation *op, ScalarId value) {
    scalars[op->getResult(0)] = value;
    return success();
  }
  LogicalResult define(Operation *op, View view) {
    views[op->getResult(0)] = std::move(view);
    return success();
  }
  View source(Operation *op) { return views.at(op->getOperand(0)); }

  LogicalResult translate(Operation *operation) {
    for (Value operand : operation->getOperands())
      if (!scalars.contains(operand) && !views.contains(operand) &&
          !operand.getDefiningOp<TensorMapOp>())
        return failure();
    return TypeSwitch<Operation *, LogicalResult>(operation)
        .Case<func::ReturnOp, memref::DeallocOp, TensorMapOp>([](auto) { return success(); })
        .Case([&](MultiprocessorsOp op) { return define(op, make(Kind::Multiprocessors)); })
        .Case([&](TileCounterOp op) { return define(op, make(Kind::Counter)); })
        .Case([&](arith::ConstantOp op) {
          auto number = dyn_cast<IntegerAttr>(op.getValue());
          if (!number)
            return success(op->use_empty());
          return define(op, constant(op.getType().isInteger(1) ? number.getValue().getBoolValue()
                                                               : number.getValue().getSExtValue()));
        })
        .Case([&](affine::AffineApplyOp op) {
          return define(op, apply(op, op.getMap().getResult(0)));
        })
        .Case([&](memref::DimOp op) {
          std::optional<int64_t> dim = op.getConstantIndex();
          return dim && *dim >= 0 && *dim < std::ssize(source(op).sizes)
                     ? define(op, source(op).sizes[*dim])
                     : failure();
        })
        .Case([&](memref::CastOp op) { return define(op, source(op)); })
        .Case<memref::AllocOp, memref::ViewOp, memref::SubViewOp, memref::TransposeOp,
              memref::CollapseShapeOp, memref::ExpandShapeOp, memref::ExtractStridedMetadataOp,
              ResultShapeOp, gpu::LaunchFuncOp>([&](auto op) { return translateOp(op); })
        .Case([&](EqualEndsOp op) {
          return define(op, View{.sizes = mixedSizes(cast<MemRefType>(op.getType()),
                                                     op->getOperands().drop_front())});
        })
        .Case([&](cf::AssertOp op) {
          variant.checks.push_back({of(op.getArg()), op.getMsg().str()});
          return success();
        })
        .Case([&](PreferOp op) {
          variant.preferences.push_back(of(op.getCondition()));
          return success();
        })
        .Case([&](GroupEndsOp op) {
          if (auto argument = dyn_cast<BlockArgument>(op.getEnds());
              argument && argument.getArgNumber() < entry.arguments.size())
            variant.groupEnds.emplace_back(argument.getArgNumber(), of(op.getRows()));
          return success();
        })
        .Default([&](Operation *op) { return translateArithmetic(op); });
  }

  /// Sizes are never negative, so signed and unsigned ops agree.
  LogicalResult translateArithmetic(Operation *op) {
    if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
      return define(op, of(op->getOperand(0)));
    if (auto select = dyn_cast<arith::SelectOp>(op); select && select.getType().isIntOrIndex()) {
      ScalarId condition = of(select.getCondition());
      return define(op, add(times(condition, of(select.getTrueValue())),
                            times(negation(condition), of(select.getFalseValue()))));
    }
    if (auto compare = dyn_cast<arith::CmpIOp>(op))
      return define(op, translateComparison(compare.getPredicate(), of(compare.getLhs()),
                                            of(compare.getRhs())));
    bool isLogic = op->getNumResults() == 1 && op->getResult(0).getType().isInteger(1);
    auto is = [](Kind kind) { return [=](auto) { return kind; }; };
    auto ifLogic = [=](Kind kind) { return [=](auto) { return isLogic ? kind : Kind::Constant; }; };
    Kind kind = TypeSwitch<Operation *, Kind>(op)
                    .Case<arith::AddIOp>(is(Kind::Add))
                    .Case<arith::SubIOp>(is(Kind::Sub))
                    .Case<arith::MulIOp>(is(Kind::Mul))
                    .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>(is(Kind::Div))
                    .Case<arith::CeilDivUIOp, arith::CeilDivSIOp>(is(Kind::CeilDiv))
                    .Case<arith::RemUIOp, arith::RemSIOp>(is(Kind::Rem))
                    .Case<arith::MinSIOp, arith::MinUIOp>(is(Kind::Min))
                    .Case<arith::MaxSIOp, arith::MaxUIOp>(is(Kind::Max))
                    .Case<arith::AndIOp>(ifLogic(Kind::Min))
                    .Case<arith::OrIOp>(ifLogic(Kind::Max))
                    .Default(is(Kind::Constant));
    if (kind == Kind::Constant)
      return failure();
    return define(op, make(kind, of(op->getOperand(0)), of(op->getOperand(1))));
  }

  ScalarId translateComparison(arith::CmpIPredicate predicate, ScalarId a, ScalarId b) {
    using enum arith::CmpIPredicate;
    if (predicate == eq)
      return make(Kind::Equal, a, b);
    if (predicate == sle || predicate == ule)
      return make(Kind::LessEqual, a, b);
    if (predicate == sge || predicate == uge)
      return make(Kind::LessEqual, b, a);
    return negation(translateComparison(arith::invertPredicate(predicate), a, b));
  }

  ScalarId apply(affine::AffineApplyOp op, AffineExpr expression) {
    if (auto number = dyn_cast<AffineConstantExpr>(expression))
      return constant(number.getValue());
    if (auto dim = dyn_cast<AffineDimExpr>(expression))
      return of(op.getDimOperands()[dim.getPosition()]);
    if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
      return of(op.getSymbolOperands()[symbol.getPosition()]);
    auto binary = cast<AffineBinaryOpExpr>(expression);
    // In the order of AffineExprKind.
    constexpr std::array kKinds{Kind::Add, Kind::Mul, Kind::Rem, Kind::Div, Kind::CeilDiv};
    return make(kKinds[static_cast<size_t>(binary.getKind())], apply(op, binary.getLHS()),
                apply(op, binary.getRHS()));
  }

  LogicalResult translateOp(memref::AllocOp op) {
    if (variant.workspaceBytes != constant(0) || op.getType().getRank() != 1 ||
        !op.getType().getElementType().isInteger(8))
      return failure();
    variant.workspaceBytes = mixedSizes(op.getType(), op.getDynamicSizes()).front();
    return define(
        op, View{make(Kind::Workspace), constant(0), {variant.workspaceBytes}, {constant(1)}});
  }

  LogicalResult translateOp(memref::ViewOp op) {
    std::vector<ScalarId> sizes = mixedSizes(op.getType(), op.getSizes());
    return define(op, View{add(source(op).base, of(op.getByteShift())), constant(0), sizes,
                           denseStrides(sizes)});
  }

  LogicalResult translateOp(memref::SubViewOp op) {
    View whole = source(op), part{whole.base, whole.offset};
    llvm::SmallBitVector dropped = op.getDroppedDims();
    for (auto [dim, stride] : llvm::enumerate(whole.strides)) {
      part.offset = add(part.offset, times(of(op.getMixedOffsets()[dim]), stride));
      if (dropped[dim])
        continue;
      part.sizes.push_back(of(op.getMixedSizes()[dim]));
      part.strides.push_back(times(of(op.getMixedStrides()[dim]), stride));
    }
    return define(op, part);
  }

  LogicalResult translateOp(memref::TransposeOp op) {
    View before = source(op), after = before;
    for (unsigned dim = 0; dim < before.sizes.size(); ++dim) {
      after.sizes[dim] = before.sizes[op.getPermutation().getDimPosition(dim)];
      after.strides[dim] = before.strides[op.getPermutation().getDimPosition(dim)];
    }
    return define(op, after);
  }

  LogicalResult translateOp(memref::CollapseShapeOp op) {
    View before = source(op), after{before.base, before.offset};
    for (const ReassociationIndices &dims : op.getReassociationIndices()) {
      after.sizes.push_back(constant(1));
      for (int64_t dim : dims)
        after.sizes.back() = times(after.sizes.back(), before.sizes[dim]);
      after.strides.push_back(before.strides[dims.back()]);
    }
    return define(op, after);
  }

  LogicalResult translateOp(memref::ExpandShapeOp op) {
    View before = source(op),
         after{before.base, before.offset, mixedSizes(op.getType(), op.getOutputShape())};
    after.strides.assign(after.sizes.size(), constant(1));
    for (auto [dims, inner] : llvm::zip_equal(op.getReassociationIndices(), before.strides))
      for (ScalarId stride = inner; int64_t dim : llvm::reverse(dims)) {
        after.strides[dim] = stride;
        stride = times(stride, after.sizes[dim]);
      }
    return define(op, after);
  }

  LogicalResult translateOp(memref::ExtractStridedMetadataOp op) {
    View view = source(op);
    scalars[op.getOffset()] = view.offset;
    for (size_t dim = 0; dim < view.sizes.size(); ++dim) {
      scalars[op.getSizes()[dim]] = view.sizes[dim];
      scalars[op.getStrides()[dim]] = view.strides[dim];
    }
    return define(op, View{view.base, constant(0)});
  }

  LogicalResult translateOp(ResultShapeOp op) {
    auto argument = dyn_cast<BlockArgument>(op.getOutput());
    if (!argument || argument.getArgNumber() < entry.arguments.size())
      return failure();
    // Checks run before the result exists, so nothing may ask the result itself for its sizes.
    View &view = views[argument];
    view.sizes = mixedSizes(op.getOutput().getType(), op.getSizes());
    view.strides = denseStrides(view.sizes);
    variant.resultShapes[argument.getArgNumber() - entry.arguments.size()] = view.sizes;
    return success();
  }

  runtime::TensorMap translateMap(TensorMapOp op) {
    View view = source(op);
    int bytes = bytesOf(op.getMemref().getType().getElementType());
    runtime::TensorMap map{.elementBytes = bytes,
                           .address = add(view.base, times(view.offset, constant(bytes))),
                           .box = op.getBox().vec(),
                           .swizzleBytes = static_cast<int>(op.getSwizzle())};
    for (int32_t dim : op.getOrder()) {
      if (!map.sizes.empty())
        map.strides.push_back(times(view.strides[dim], constant(bytes)));
      map.sizes.push_back(view.sizes[dim]);
    }
    return map;
  }

  LogicalResult translateOp(gpu::LaunchFuncOp op) {
    auto number = [](Value value, int otherwise) {
      return static_cast<int>(value ? getConstantIntValue(value).value_or(otherwise) : otherwise);
    };
    runtime::Launch launch{.kernel = op.getKernelName().str(),
                           .blocks = of(op.getGridSizeX()),
                           .threads = number(op.getBlockSizeX(), 0),
                           .cluster = number(op.getClusterSizeX(), 1),
                           .sharedBytes = number(op.getDynamicSharedMemorySize(), 0),
                           .startsEarly = op->hasAttr(kStartsEarlyAttr)};
    for (Value operand : op.getKernelOperands()) {
      if (auto map = operand.getDefiningOp<TensorMapOp>())
        launch.parameters.emplace_back(translateMap(map));
      else
        launch.parameters.emplace_back(
            runtime::ScalarParameter{views.contains(operand) ? views[operand].base : of(operand)});
    }
    variant.launches.push_back(std::move(launch));
    return success();
  }

  func::FuncOp function;
  runtime::Entry entry;
  runtime::Variant variant;
  std::map<std::tuple<Kind, int64_t, int64_t>, ScalarId> numbering;
  DenseMap<Value, ScalarId> scalars;
  DenseMap<Value, View> views;
};

} // namespace

FailureOr<runtime::Entry> mlir::tile::translateToManifest(func::FuncOp function) {
  return Translator(function).run();
}
