#include "Inputs.h"

#include "Npy.h"
#include "tile/Dialect/FusedOps.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/TensorOps.h"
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
        random(options.seed) {}

  Inputs build();

private:
  struct Product {
    Value lhs, weights, ends;
    unsigned depthDim;
  };

  void findProducts();
  std::optional<size_t> indexOf(Value value) const;
  int64_t *sizeOf(Value value, unsigned dim);
  size_t takeArgument(StringRef option, StringRef &text) const;
  void applyShape(StringRef text);
  void applyPlace(StringRef text);
  void readFiles();
  void shareSizes();
  void chooseGroups(size_t argument);
  std::vector<int64_t> defaultEnds(int64_t groups, int64_t rows);

  func::FuncOp function;
  const Entry &entry;
  const InputOptions &options;
  /// Their dynamic sizes are filled in step by step.
  std::vector<runtime::TensorType> types;
  std::mt19937_64 random;
  std::vector<Product> products;
  /// Pairs of sizes in `types` that must agree.
  std::vector<std::pair<int64_t *, int64_t *>> ties;
  /// For each argument that holds group ends, the size that they divide.
  std::map<size_t, int64_t *> rowsOfEnds;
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

/// Null unless `value` is an argument.
int64_t *InputBuilder::sizeOf(Value value, unsigned dim) {
  std::optional<size_t> index = indexOf(value);
  return index ? &types[*index].shape[dim] : nullptr;
}

void InputBuilder::findProducts() {
  // Where the rows are no argument's, they are most likely those of the first.
  int64_t *firstRows = types.empty() || types[0].shape.empty() ? nullptr : types[0].shape.data();
  auto addEnds = [&](std::optional<size_t> ends, int64_t *rows) {
    if (ends)
      rowsOfEnds.emplace(*ends, rows ? rows : firstRows);
  };
  function.walk([&](Operation *op) {
    if (auto gemm = dyn_cast<GroupedGemmOp>(op))
      products.push_back(
          {gemm.getLhs(), gemm.getWeights(), gemm.getEnds(), gemm.getWeightsDepthDim()});
    if (auto gemm = dyn_cast<FusedGemmOp>(op))
      for (Value weights : gemm.getWeights())
        products.push_back(
            {gemm.getLhs(), weights, gemm.getEnds(), gemm.getTransposeB() ? 2u : 1u});
  });
  for (auto [lhs, weights, ends, depthDim] : products) {
    ties.emplace_back(sizeOf(lhs, 1), sizeOf(weights, depthDim));
    ties.emplace_back(sizeOf(ends, 0), sizeOf(weights, 0));
    addEnds(indexOf(ends), sizeOf(lhs, 0));
  }
  function.walk([&](ExpandGroupsOp op) {
    ties.emplace_back(sizeOf(op.getEnds(), 0), sizeOf(op.getValues(), 0));
    addEnds(indexOf(op.getEnds()), nullptr);
  });
  for (const Variant &variant : entry.variants)
    for (auto [argument, rows] : variant.groupEnds)
      addEnds(argument, nullptr);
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
  runtime::TensorType &type = types[index];
  std::vector<int64_t> shape;
  for (StringRef size : llvm::split(text, 'x'))
    shape.push_back(parseCount("shape", size));
  if (!matchesShape(type.shape, shape))
    throw Error(llvm::formatv("--shape: argument {0}: expected {1}, found {2}", index,
                              typeName(type.element, type.shape), typeName(type.element, shape)));
  llvm::copy(shape, type.shape.begin());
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
    llvm::copy(given[index].type.shape, types[index].shape.begin());
  }
}

void InputBuilder::shareSizes() {
  for (bool changed = true; std::exchange(changed, false);)
    for (auto [first, second] : ties)
      if (first && second && (*first == kDynamic) != (*second == kDynamic)) {
        *first = *second = std::max(*first, *second);
        changed = true;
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
  int64_t &groups = types[argument].shape.at(0), &rows = *rowsOfEnds[argument];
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

Inputs InputBuilder::build() {
  inputs.storage.resize(types.size());
  findProducts();
  if (!options.groups.empty() && rowsOfEnds.empty())
    throw Error("--groups: no argument of " + entry.name + " holds group ends");
  for (int64_t size : options.groups)
    parseCount("groups", std::to_string(size));
  for (const std::string &shape : options.shapes)
    applyShape(shape);
  readFiles();
  for (const std::string &place : options.places)
    applyPlace(place);
  shareSizes();
  for (auto [argument, rows] : rowsOfEnds) {
    chooseGroups(argument);
    shareSizes();
  }

  // A matrix with dynamic rows, such as a residual, most likely has those of the product.
  for (runtime::TensorType &type : types) {
    if (!rowsOfEnds.empty() && type.shape.size() == 2 && type.shape[0] == kDynamic)
      type.shape[0] = *rowsOfEnds.begin()->second;
    std::replace(type.shape.begin(), type.shape.end(), kDynamic, kDefaultSize);
  }

  // Small weights keep sums near one, where an activation is not a straight line.
  std::vector<double> scales(types.size(), 1);
  for (auto [lhs, weights, ends, depthDim] : products) {
    std::optional<size_t> index = indexOf(weights);
    if (!index)
      continue;
    const auto &[element, shape] = types[*index];
    if (elementBytes(element) > 1)
      scales[*index] = 3 / std::sqrt(std::max<double>(shape[depthDim], 9));
    if (auto found = given.find(indexOf(ends).value_or(-1));
        found != given.end() && shape[0] > 0 && !found->second.bytes.empty())
      inputs.multiplyAdds += 1.0 * integersOf(found->second).back() * shape[1] * shape[2];
  }
  for (auto [index, type] : llvm::enumerate(types))
    inputs.tensors.push_back(given.contains(index) ? std::move(given[index])
                                                   : randomTensor(type, random, scales[index]));
  return std::move(inputs);
}

Inputs tile::makeInputs(func::FuncOp function, const Entry &entry, const InputOptions &options) {
  return InputBuilder(function, entry, options).build();
}
