#include "Inputs.h"

#include "Npy.h"
#include "SizeSolver.h"
#include "tile/Dialect/Limits.h"
#include "tile/Runtime/Types.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::runtime;

/// Every dynamic size that nothing decides, so that such sizes agree. It leaves a partial tile.
static constexpr int64_t kDefaultSize = 104;
static constexpr int64_t kDefaultGroups = 4;

namespace {
class InputBuilder {
public:
  InputBuilder(func::FuncOp function, const Entry &entry, const InputOptions &options)
      : function(function), entry(entry), options(options), types(entry.arguments),
        solver(function), random(options.seed) {}

  Inputs build();

private:
  std::optional<size_t> indexOf(Value value) const;
  MutableArrayRef<int64_t> sizesOf(size_t argument) {
    return solver.sizesOf(function.getArgument(argument));
  }
  void findRoles();
  size_t takeArgument(StringRef option, StringRef &text) const;
  void applyShape(StringRef text);
  void applyPlace(StringRef text);
  void readFiles();
  void chooseGroups(size_t argument);
  std::vector<int64_t> defaultEnds(int64_t groups, int64_t rows);
  void chooseOtherSizes();
  ReferenceTensor generate(size_t argument);
  double countMultiplyAdds() const;

  func::FuncOp function;
  const Entry &entry;
  const InputOptions &options;
  ArrayRef<runtime::TensorType> types;
  SizeSolver solver;
  std::mt19937_64 random;
  /// By argument: the size that its group ends divide, that its indices lie below, or that it is
  /// summed over as weights.
  std::map<size_t, int64_t *> rowsOfEnds, boundOfIndices, depthOfWeights;
  /// The arguments that are not random.
  std::map<size_t, ReferenceTensor> given;
  Inputs inputs;
};
} // namespace

std::optional<size_t> InputBuilder::indexOf(Value value) const {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner()->getParentOp() != function ||
      argument.getArgNumber() >= types.size())
    return std::nullopt;
  return argument.getArgNumber();
}

void InputBuilder::findRoles() {
  bool reordersRows = false;
  for (const SizeSolver::Constraint &op : solver.constraints) {
    reordersRows |= op.find("T") || op.find("R");
    for (const NamedShape &shape : op.shapes) {
      std::optional<size_t> argument = indexOf(shape.value);
      StringRef role = shape.role;
      if (argument && role == "ends" && !op.find("E"))
        rowsOfEnds.emplace(*argument, op.find(op.find("R") ? "R" : "M"));
      else if (argument && role == "weights" && op.find("K"))
        depthOfWeights.emplace(*argument, op.find("K"));
      else if (argument && (role == "ids" || role == "positions" || role.ends_with("rows")))
        boundOfIndices.emplace(*argument, op.find(role == "ids"         ? "E"
                                                  : role == "positions" ? "M"
                                                  : role == "rhs_rows"  ? "U"
                                                                        : "T"));
    }
  }
  for (const Variant &variant : entry.variants)
    for (auto [argument, rows] : variant.groupEnds)
      rowsOfEnds.emplace(argument, nullptr);

  // The solver does not see through upstream's ops. Rows that are no argument's are then most
  // likely those of the first.
  for (auto &[ends, rows] : rowsOfEnds) {
    bool isArguments = llvm::any_of(
        llvm::seq(types.size()), [&](size_t argument) { return sizesOf(argument).data() == rows; });
    if (!rows || (!isArguments && !reordersRows && *rows == kDynamic && !sizesOf(0).empty()))
      rows = sizesOf(sizesOf(0).empty() ? ends : 0).data();
  }
}

/// Removes "ARG:" from the front of an option's value.
size_t InputBuilder::takeArgument(StringRef option, StringRef &text) const {
  StringRef whole = text;
  size_t index = 0;
  if (text.consumeInteger(10, index) || !text.consume_front(":") || index >= types.size())
    throw Error(llvm::formatv("--{0}: expected an argument's number below {1} and a colon, found "
                              "'{2}'",
                              option, types.size(), whole));
  return index;
}

static int64_t parseCount(StringRef option, StringRef text) {
  int64_t count = 0;
  if (text.getAsInteger(10, count) || count < 0 || count > kMaxDimension)
    throw Error(llvm::formatv("--{0}: expected a number from 0 to {1}, found '{2}'", option,
                              kMaxDimension, text));
  return count;
}

void InputBuilder::applyShape(StringRef text) {
  size_t index = takeArgument("shape", text);
  const runtime::TensorType &type = types[index];
  std::vector<int64_t> shape;
  for (StringRef size : llvm::split(text, 'x'))
    shape.push_back(parseCount("shape", size));
  if (!matchesShape(type.shape, shape))
    throw Error(llvm::formatv("--shape: argument {0}: expected {1}, found {2}", index,
                              typeName(type.element, type.shape), typeName(type.element, shape)));
  llvm::copy(shape, sizesOf(index).begin());
}

void InputBuilder::applyPlace(StringRef text) {
  Storage &storage = inputs.storage[takeArgument("place", text)];
  for (StringRef word : llvm::split(text, ',')) {
    if (word == "transpose")
      storage.order = Storage::Order::Transposed;
    else if (word.consume_front("offset="))
      storage.offset = parseCount("place", word);
    else if (word.consume_front("pad="))
      storage.padding = parseCount("place", word);
    else
      throw Error(
          llvm::formatv("--place: expected offset=N, pad=N or transpose, found '{0}'", word));
  }
}

void InputBuilder::readFiles() {
  if (!options.files.empty() && options.files.size() != types.size())
    throw Error(llvm::formatv("{0}: expected an --input for each of {1} arguments, found {2}",
                              entry.name, types.size(), options.files.size()));
  for (auto [index, path] : llvm::enumerate(options.files)) {
    if (path == "random")
      continue;
    given[index] =
        readNpy(path, types[index], rowsOfEnds.contains(index), inputs.storage[index].order);
    llvm::copy(given[index].type.shape, sizesOf(index).begin());
  }
}

/// Uneven groups that cover the rows. Where the rows are free, few groups have any, which keeps
/// the simulator quick.
std::vector<int64_t> InputBuilder::defaultEnds(int64_t groups, int64_t rows) {
  std::vector<int64_t> ends(groups, 71);
  if (groups == 0)
    return ends;
  if (rows == kDynamic) {
    ends.front() = 70;
  } else {
    for (int64_t &end : ends)
      end = static_cast<int64_t>(random() % (rows + 1));
    llvm::sort(ends);
  }
  ends.back() = rows == kDynamic ? kDefaultSize : rows;
  return ends;
}

void InputBuilder::chooseGroups(size_t argument) {
  int64_t &groups = sizesOf(argument).front(), &rows = *rowsOfEnds[argument];
  std::vector<int64_t> ends(options.groups.size());
  if (given.contains(argument)) {
    ends = integersOf(given[argument]);
  } else if (!ends.empty()) {
    if (groups != kDynamic && groups != std::ssize(ends))
      throw Error(llvm::formatv("--groups: expected {0} sizes, found {1}", groups, ends.size()));
    std::partial_sum(options.groups.begin(), options.groups.end(), ends.begin());
  } else {
    ends = defaultEnds(groups == kDynamic ? kDefaultGroups : groups, rows);
  }
  groups = std::ssize(ends);
  if (rows == kDynamic)
    rows = ends.empty() ? 0 : std::max<int64_t>(ends.back(), 0);
  given[argument] = integerTensor(types[argument].element, ends);
}

void InputBuilder::chooseOtherSizes() {
  // A matrix with dynamic rows, such as a residual, most likely has those of the others.
  int64_t rows = rowsOfEnds.empty() ? kDynamic : *rowsOfEnds.begin()->second;
  if (rows == kDynamic && !types.empty() && sizesOf(0).size() == 2)
    rows = sizesOf(0)[0];
  for (bool derived : {false, true}) {
    for (size_t argument = 0; argument < types.size(); ++argument) {
      MutableArrayRef<int64_t> sizes = sizesOf(argument);
      for (auto [dim, size] : llvm::enumerate(sizes)) {
        if (size != kDynamic || solver.isDerived(size) != derived)
          continue;
        size = sizes.size() == 2 && dim == 0 && rows != kDynamic ? rows : kDefaultSize;
        solver.propagate();
      }
    }
  }
}

ReferenceTensor InputBuilder::generate(size_t argument) {
  runtime::TensorType type{types[argument].element, sizesOf(argument).vec()};
  if (auto bound = boundOfIndices.find(argument); bound != boundOfIndices.end() && bound->second) {
    // One in sixteen lies just outside, and is skipped.
    int64_t count = *bound->second == kDynamic ? kDefaultSize : *bound->second;
    std::vector<int64_t> indices(countBytes(type) / elementBytes(type.element));
    for (int64_t &index : indices)
      index = count && random() % 16 ? int64_t(random() % count) : random() % 2 ? count : -1;
    return {type, integerTensor(type.element, indices).bytes};
  }
  // Small weights keep sums near one, where an activation is not a straight line.
  auto depth = depthOfWeights.find(argument);
  bool shrinks = depth != depthOfWeights.end() && elementBytes(type.element) > 1;
  return randomTensor(type, random,
                      shrinks ? 3 / std::sqrt(std::max<double>(*depth->second, 9)) : 1);
}

double InputBuilder::countMultiplyAdds() const {
  double total = 0;
  int64_t rows = 0;
  for (const SizeSolver::Constraint &op : solver.constraints) {
    const int64_t *depth = op.find(op.find("R") ? "R" : "K");
    if (!depth || !op.find("N"))
      continue;
    // A product of a computed value most likely has the rows of the one before.
    rows = *op.find("M") == kDynamic ? rows : *op.find("M");
    double batches = op.shapes.front().dims.size() == 3 ? *op.find("G") : 1;
    total += batches * rows * std::max<int64_t>(*op.find("N"), 0) * std::max<int64_t>(*depth, 0);
  }
  return total;
}

Inputs InputBuilder::build() {
  inputs.storage.resize(types.size());
  findRoles();
  if (!options.groups.empty() && rowsOfEnds.empty())
    throw Error("--groups: no argument of " + entry.name + " holds group ends");
  for (int64_t size : options.groups)
    parseCount("groups", std::to_string(size));
  for (const std::string &shape : options.shapes)
    applyShape(shape);
  readFiles();
  for (const std::string &place : options.places)
    applyPlace(place);
  solver.propagate();
  for (auto [argument, rows] : rowsOfEnds) {
    chooseGroups(argument);
    solver.propagate();
  }
  chooseOtherSizes();

  inputs.multiplyAdds = countMultiplyAdds();
  for (size_t index = 0; index < types.size(); ++index)
    inputs.tensors.push_back(given.contains(index) ? std::move(given[index]) : generate(index));
  return std::move(inputs);
}

Inputs tile::makeInputs(func::FuncOp function, const Entry &entry, const InputOptions &options) {
  return InputBuilder(function, entry, options).build();
}
