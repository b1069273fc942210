#include "tile/Runtime/Serialization.h"

#include "Support.h"

#include <nlohmann/json.hpp>

#include <charconv>

using namespace mlir::tile;
using namespace mlir::tile::runtime;
using nlohmann::json;

/// The position of the string `name` in `names`.
template <typename Enum, size_t N>
static Enum parseEnum(const json &name, const std::array<std::string_view, N> &names) {
  auto found = std::find(names.begin(), names.end(), name.get<std::string>());
  if (found == names.end())
    fail("the artifact uses the unknown name ", name.dump());
  return static_cast<Enum>(found - names.begin());
}

/// In the order of `Scalar::Kind`.
static constexpr std::array<std::string_view, 17> kScalarKinds = {
    "constant", "size", "stride", "address", "workspace", "multiprocessors",
    "counter",  "add",  "sub",    "mul",     "div",       "ceilDiv",
    "rem",      "min",  "max",    "equal",   "lessEqual"};

// The JSON library finds these by their names and their arguments' namespace.
// NOLINTBEGIN(readability-identifier-naming)
namespace mlir::tile::runtime {

static void to_json(json &out, ElementType type) { out = elementName(type); }
static void from_json(const json &in, ElementType &type) {
  std::optional<ElementType> parsed = parseElementType(in.get<std::string>());
  if (!parsed)
    fail("the artifact uses the unknown element type ", in.dump());
  type = *parsed;
}

static void to_json(json &out, CodeFormat format) { out = formatName(format); }
static void from_json(const json &in, CodeFormat &format) {
  using enum CodeFormat;
  format = parseEnum<CodeFormat>(
      in, std::array{formatName(Ptx), formatName(Cubin), formatName(Hsaco), formatName(Bitcode)});
}

static void to_json(json &out, const Scalar &scalar) {
  out = json::array({kScalarKinds[static_cast<int>(scalar.kind)], scalar.a, scalar.b});
}
static void from_json(const json &in, Scalar &scalar) {
  scalar = {parseEnum<Scalar::Kind>(in.at(0), kScalarKinds), in.at(1), in.at(2)};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorType, element, shape)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Placement, dense, contiguousDim, addressAlignment, rowAlignment)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Specialization, entry, placements, typicalShapes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Check, holds, message)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorMap, elementBytes, address, sizes, strides, box,
                                   swizzleBytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScalarParameter, value, bytes)

static void to_json(json &out, const Parameter &parameter) {
  std::visit([&](const auto &alternative) { out = alternative; }, parameter);
}
static void from_json(const json &in, Parameter &parameter) {
  if (in.contains("box"))
    parameter = in.get<TensorMap>();
  else
    parameter = in.get<ScalarParameter>();
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Launch, kernel, module, blocks, threads, cluster, sharedBytes,
                                   startsEarly, parameters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Variant, placements, scalars, checks, preferences, resultShapes,
                                   workspaceBytes, launches, groupEnds, format)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Entry, name, arguments, results, variants)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Artifact, target, entries)

} // namespace mlir::tile::runtime
// NOLINTEND(readability-identifier-naming)

static constexpr std::string_view kMagic = "TILE-ARTIFACT ";

static std::string oneLine(const json &value) {
  return value.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, json::error_handler_t::replace);
}

/// Removes `count` bytes from the front of `bytes`.
static std::string_view take(std::string_view &bytes, size_t count) {
  if (count > bytes.size())
    fail("the artifact is damaged: it ends early");
  std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

static std::string_view takeLine(std::string_view &bytes) {
  std::string_view line = take(bytes, bytes.find('\n'));
  take(bytes, 1);
  return line;
}

static uint64_t takeNumber(std::string_view &bytes) {
  std::string_view line = takeLine(bytes);
  const char *end = line.data() + line.size();
  uint64_t number = 0;
  auto [stop, error] = std::from_chars(line.data(), end, number);
  if (error != std::errc() || stop != end)
    fail("the artifact is damaged: a number is missing");
  return number;
}

std::string runtime::serialize(const Artifact &artifact) {
  std::string body = oneLine(artifact) + '\n';
  for (const Entry &entry : artifact.entries)
    for (const Variant &variant : entry.variants) {
      body += std::to_string(variant.modules.size()) + '\n';
      for (const std::string &code : variant.modules)
        body += std::to_string(code.size()) + '\n' + code;
    }
  return std::string(kMagic) + std::to_string(kArtifactVersion) + '\n' + digest(body) + '\n' + body;
}

bool runtime::looksLikeArtifact(std::string_view bytes) { return bytes.starts_with(kMagic); }

Artifact runtime::deserializeArtifact(std::string_view bytes) {
  if (!looksLikeArtifact(bytes))
    fail("expected an artifact, which begins with '", kMagic, "'");
  take(bytes, kMagic.size());
  if (uint64_t version = takeNumber(bytes); version != kArtifactVersion)
    fail("the artifact has format version ", version, ", but this runtime reads version ",
         kArtifactVersion);
  if (std::string_view checksum = takeLine(bytes); checksum != digest(bytes))
    fail("the artifact is damaged: its checksum does not match");

  Artifact artifact;
  try {
    json::parse(takeLine(bytes)).get_to(artifact);
  } catch (const json::exception &error) {
    fail("the artifact's manifest is malformed: ", error.what());
  }
  for (Entry &entry : artifact.entries)
    for (Variant &variant : entry.variants)
      for (uint64_t count = takeNumber(bytes); count > 0; --count)
        variant.modules.emplace_back(take(bytes, takeNumber(bytes)));
  validate(artifact);
  return artifact;
}

std::string runtime::toJson(const Specialization &specialization) {
  return oneLine(specialization);
}

Specialization runtime::parseSpecialization(std::string_view text) {
  try {
    return json::parse(text).get<Specialization>();
  } catch (const json::exception &error) {
    fail("expected a specialization in JSON: ", error.what());
  }
}
