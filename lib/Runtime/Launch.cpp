// Evaluates a variant's scalars, and turns them into launches.

#include "tile/Runtime/Executable.h"

#include "Support.h"

#include <algorithm>
#include <bit>
#include <limits>

using namespace mlir::tile::runtime;

/// Arithmetic wraps, and no operands trap.
static int64_t combine(Scalar::Kind kind, int64_t a, int64_t b) {
  using enum Scalar::Kind;
  auto wrapping = static_cast<uint64_t>(a);
  bool divides = b != 0 && !(b == -1 && a == std::numeric_limits<int64_t>::min());
  switch (kind) {
  case Add:
    return static_cast<int64_t>(wrapping + b);
  case Sub:
    return static_cast<int64_t>(wrapping - b);
  case Mul:
    return static_cast<int64_t>(wrapping * b);
  case Div:
    return divides ? a / b : 0;
  case CeilDiv:
    return divides ? a / b + (a % b != 0 && (a < 0) == (b < 0)) : 0;
  case Rem:
    return divides ? a % b : 0;
  case Min:
    return std::min(a, b);
  case Max:
    return std::max(a, b);
  case Equal:
    return a == b;
  default:
    return a <= b;
  }
}

static int64_t inspect(const Scalar &scalar, const TensorView &view, const Placement &placement) {
  if (scalar.kind == Scalar::Kind::Address)
    return static_cast<int64_t>(view.address);
  if (scalar.kind == Scalar::Kind::Size)
    return view.sizes[scalar.b];
  return view.strideFor(placement, static_cast<int>(scalar.b));
}

/// Before `results` exist, the scalars that inspect them are zero.
void Call::evaluate(const Variant &candidate, std::span<const ScalarId> steps,
                    std::span<const DeviceAddress> results, DeviceAddress workspace,
                    std::optional<Stream> stream) {
  auto valueOf = [&](const Scalar &scalar) -> int64_t {
    using enum Scalar::Kind;
    switch (scalar.kind) {
    case Constant:
      return scalar.a;
    case Workspace:
      return static_cast<int64_t>(workspace);
    case Multiprocessors:
      return executable.multiprocessors;
    case Counter:
      return stream ? static_cast<int64_t>(executable.device.counter(*stream)) : 0;
    case Size:
    case Stride:
    case Address: {
      if (scalar.a < std::ssize(arguments))
        return inspect(scalar, arguments[scalar.a], candidate.placements[scalar.a]);
      size_t result = scalar.a - arguments.size();
      if (result >= results.size())
        return 0;
      return inspect(scalar, {.address = results[result], .sizes = resultShapes[result]}, {});
    }
    default:
      return combine(scalar.kind, values[scalar.a], values[scalar.b]);
    }
  };
  values.resize(std::max(values.size(), candidate.scalars.size()));
  for (ScalarId id : steps)
    values[id] = valueOf(candidate.scalars[id]);
}

void Call::encode(const TensorMap &map, EncodedTensorMap &encoded) const {
  TensorMapValues fields{.elementBytes = map.elementBytes,
                         .rank = static_cast<int>(map.sizes.size()),
                         .address = static_cast<DeviceAddress>(values[map.address]),
                         .swizzleBytes = map.swizzleBytes};
  for (int dim = 0; dim < fields.rank; ++dim) {
    fields.sizes[dim] = values[map.sizes[dim]];
    if (fields.sizes[dim] == 0)
      return;
    fields.box[dim] = map.box[dim];
    if (dim > 0)
      fields.strides[dim - 1] = values[map.strides[dim - 1]];
  }
  executable.device.encode(fields, encoded);
}

void Call::launch(std::span<const DeviceAddress> results, DeviceAddress workspace, Stream stream) {
  const std::string &name = executable.entry.name;
  if (results.size() != resultShapes.size())
    fail(name, ": expected ", resultShapes.size(), " results, found ", results.size());
  for (size_t index = 0; index < results.size(); ++index)
    if (results[index] % kFullAlignment)
      fail(name, ": result ", index, " is not aligned to ", kFullAlignment, " bytes");
  if (workspaceBytes() && (!workspace || workspace % 256))
    fail(name, ": expected ", workspaceBytes(), " bytes of workspace, aligned to 256");
  evaluate(variant(), slot->launchSteps, results, workspace, stream);

  // A 4-byte parameter points at the low half of its scalar.
  static_assert(std::endian::native == std::endian::little);
  std::array<std::byte, 4096> buffer;
  const std::vector<Launch> &launches = variant().launches;
  for (size_t index = 0; index < launches.size(); ++index) {
    const Launch &launch = launches[index];
    int64_t blocks = values[launch.blocks];
    if (blocks == 0)
      continue;
    if (blocks < 0 || blocks > std::numeric_limits<int32_t>::max())
      fail(name, ": a launch holds fewer than 2^31 blocks, but this call needs ", blocks);

    std::pmr::monotonic_buffer_resource scratch(buffer.data(), buffer.size());
    std::pmr::vector<void *> pointers(&scratch);
    pointers.reserve(launch.parameters.size());
    for (const Parameter &parameter : launch.parameters) {
      if (const auto *scalar = std::get_if<ScalarParameter>(&parameter)) {
        pointers.push_back(&values[scalar->value]);
        continue;
      }
      auto *encoded = std::pmr::polymorphic_allocator<>(&scratch).new_object<EncodedTensorMap>();
      encode(std::get<TensorMap>(parameter), *encoded);
      pointers.push_back(encoded);
    }
    slot->code->launch(index, static_cast<uint32_t>(blocks), pointers, stream);
  }
}
