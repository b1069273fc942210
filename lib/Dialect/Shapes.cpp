#include "tile/Dialect/Shapes.h"

#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/TensorOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

using Dims = SmallVector<StringRef, 3>;

class ShapeList {
public:
  void describe(GroupedGemmOp op) {
    addProduct("M", op.getLhs(), op.getWeights(), op.getEnds(), op.getTransposeB());
    addScales("M", op.getLhsScale(), op.getWeightScale(), op.getTransposeB());
    add("the result", op.getResult(), {"M", "N"});
  }

  void describe(EpilogueShuffleOp op) {
    add("the input", op.getInput(), {"M", "N"});
    add("the result", op.getResult(), getMatrix(op.getTranspose()));
  }

  void describe(ExpandGroupsOp op) {
    size_t rank = op.getValues().getType().getRank();
    add("values", op.getValues(), ArrayRef<StringRef>{"G", "N"}.take_front(rank));
    add("ends", op.getEnds(), {"G"});
    add("the result", op.getResult(), ArrayRef<StringRef>{"M", "N"}.take_front(rank));
  }

  void describe(RouteOp op) { addRouting(op); }
  void describe(FusedRouteOp op) { addRouting(op); }

  void describe(GatherRowsOp op) {
    add("the input", op.getInput(), {"T", "K"});
    add("rows", op.getRows(), {"M"});
    add("the result", op.getResult(), {"M", "K"});
  }

  void describe(CombineOp op) {
    addCombination(op, {"T", "k"});
    add("the result", op.getResult(), {"T", "H"});
  }

  void describe(QuantizeOp op) {
    add("the input", op.getInput(), {"M", "N"});
    add("the values", op.getValues(), {"M", "N"});
    add("the scale", op.getScale(), {"M", "N/128"});
  }

  void describe(RaggedKGemmOp op) {
    add("lhs", op.getLhs(), {"M", "R"});
    add("rhs", op.getRhs(), {"R", "N"});
    add("ends", op.getEnds(), {"G"});
    add("the result", op.getResult(), {"G", "M", "N"});
  }

  void describe(BatchGemmOp op) {
    addBatch(op);
    add("the result", op.getResult(), {"G", "M", "N"});
  }

  void describe(FusedGemmOp op) {
    StringRef lhsRows = op.getLhsRows() ? "T" : "M";
    addProduct(lhsRows, op.getLhs(), op.getWeights(), op.getEnds(), op.getTransposeB());
    add("lhs_rows", op.getLhsRows(), {"M"});
    for (Value scale : op.getWeightScales())
      addScales(lhsRows, op.getLhsScale(), scale, op.getTransposeB());
    for (Value init : op.getInits())
      add("the output", init, getMatrix(op.getTranspose()));
    add("init_scale", op.getInitScale(), {"M", "N/128"});
    addInputs(op, {"G", "M", "N"});
  }

  void describe(FusedBatchGemmOp op) {
    if (op.getEnds()) {
      add("lhs", op.getLhs(), {"M", op.getLhsRows() ? "T" : "R"});
      add("rhs", op.getRhs(), {op.getRhsRows() ? "U" : "R", "N"});
      add("ends", op.getEnds(), {"G"});
      add("lhs_rows", op.getLhsRows(), {"R"});
      add("rhs_rows", op.getRhsRows(), {"R"});
    } else {
      addBatch(op);
    }
    add("the output", op.getInit(), {"G", "M", "N"});
    addInputs(op, {"G", "M", "N"});
  }

  void describe(FusedCombineOp op) {
    addCombination(op, op.getPositions().getType().getRank() == 1 ? Dims{"T"} : Dims{"T", "k"});
    add("the output", op.getInit(), {"T", "H"});
    addInputs(op, {"T", "H"});
  }

  void describe(ElementwiseOp op) {
    static constexpr std::array<StringRef, kMaxRank> kNames = {"d0", "d1", "d2", "d3",
                                                               "d4", "d5", "d6", "d7"};
    Dims dims(ArrayRef(kNames).take_front(op.getInit().getType().getRank()));
    if (op.getInitScale())
      dims = {"M", "N"};
    add("the output", op.getInit(), dims);
    add("init_scale", op.getInitScale(), {"M", "N/128"});
    addInputs(op, dims);
  }

  SmallVector<NamedShape> shapes;

private:
  static Dims getMatrix(bool transposed) { return transposed ? Dims{"N", "M"} : Dims{"M", "N"}; }

  /// Skips an absent operand.
  void add(const Twine &role, Value value, ArrayRef<StringRef> dims) {
    if (value)
      shapes.push_back({role.str(), value, Dims(dims)});
  }

  void addProduct(StringRef rows, Value lhs, ValueRange weights, Value ends, bool transposeB) {
    add("lhs", lhs, {rows, "K"});
    for (Value matrices : weights)
      add("weights", matrices, {"G", transposeB ? "N" : "K", transposeB ? "K" : "N"});
    add("ends", ends, {"G"});
  }

  void addScales(StringRef rows, Value lhsScale, Value weightScale, bool transposeB) {
    add("lhs_scale", lhsScale, {rows, "K/128"});
    add("the scale of the weights", weightScale,
        {"G", transposeB ? "N/128" : "K/128", transposeB ? "K/128" : "N/128"});
  }

  void addRouting(auto op) {
    add("ids", op.getIds(), {"T", "k"});
    add("rows", op.getRows(), {"T*k"});
    add("ends", op.getEnds(), {"E"});
    add("positions", op.getPositions(), {"T", "k"});
    add("slots", op.getSlots(), {"T*k"});
  }

  void addCombination(auto op, ArrayRef<StringRef> slots) {
    add("values", op.getValues(), {"M", "H"});
    add("positions", op.getPositions(), slots);
    add("weights", op.getWeights(), slots);
  }

  void addBatch(auto op) {
    add("lhs", op.getLhs(), {"G", "M", "K"});
    add("rhs", op.getRhs(), {"G", "K", "N"});
  }

  void addInputs(auto op, ArrayRef<StringRef> dims) {
    for (auto [index, input] : llvm::enumerate(op.getInputs())) {
      AffineMap map = op.getInputMap(index);
      Dims inputDims;
      for (unsigned dim : llvm::seq(map.getNumResults()))
        inputDims.push_back(dims[map.getDimPosition(dim)]);
      add("input " + Twine(index), input, inputDims);
    }
  }
};

} // namespace

SmallVector<NamedShape> tile::getNamedShapes(Operation *op) {
  ShapeList list;
  TypeSwitch<Operation *>(op)
      .Case<GroupedGemmOp, EpilogueShuffleOp, ExpandGroupsOp, RouteOp, GatherRowsOp, CombineOp,
            QuantizeOp, RaggedKGemmOp, BatchGemmOp, FusedGemmOp, FusedBatchGemmOp, FusedRouteOp,
            FusedCombineOp, ElementwiseOp>([&](auto known) { list.describe(known); });
  return std::move(list.shapes);
}

int64_t tile::getSizeLimit(StringRef name) {
  return StringSwitch<int64_t>(name)
      .Case("G", kMaxGroups)
      .Case("E", kMaxExperts)
      .Case("k", kMaxSlotsPerToken)
      .Default(kMaxDimension);
}

LogicalResult tile::verifyShapes(Operation *op) {
  struct KnownSize {
    int64_t size;
    std::string role;
  };
  llvm::StringMap<KnownSize> known;
  for (auto &[role, value, dims] : getNamedShapes(op)) {
    auto type = cast<ShapedType>(value.getType());
    if (type.getRank() != std::ssize(dims))
      return op->emitOpError() << "expects " << role << " to have shape [" << llvm::join(dims, ", ")
                               << "], but found " << type;
    for (auto [name, size] : llvm::zip_equal(dims, type.getShape())) {
      if (ShapedType::isDynamic(size) && (name == "E" || name == "k"))
        return op->emitOpError() << "expects " << name << " to be static, but found " << type;
      if (ShapedType::isDynamic(size))
        continue;
      if (size > getSizeLimit(name))
        return op->emitOpError() << "expects " << name << " to be at most " << getSizeLimit(name)
                                 << ", but found " << size << " in " << role;
      const KnownSize &first = known.try_emplace(name, size, role).first->second;
      if (first.size != size)
        return op->emitOpError() << "expects " << name << " to be " << first.size << " as in "
                                 << first.role << ", but found " << size << " in " << role;
    }
  }

  known[""].size = 1;
  for (auto [name, first, second, divisor] : kDerivedSizes) {
    if (!known.contains(name) || !known.contains(first) || !known.contains(second))
      continue;
    int64_t expected = llvm::divideCeilSigned(known[first].size * known[second].size, divisor);
    if (known[name].size != expected)
      return op->emitOpError() << "expects " << name << " to be " << expected << ", but found "
                               << known[name].size << " in " << known[name].role;
  }
  return success();
}
