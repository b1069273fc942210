// What the compiler hands to the runtime: device code, and a manifest that says how to launch it.

#ifndef TILE_RUNTIME_ARTIFACT_H
#define TILE_RUNTIME_ARTIFACT_H

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace mlir::tile::runtime {

enum class ElementType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  F16,
  BF16,
  F32,
  F64,
  F8E4M3FN,
  F8E5M2,
  F8E4M3FNUZ,
  F8E5M2FNUZ,
};

/// Marks a size that is known only at launch.
constexpr int64_t kDynamic = -1;

struct TensorType {
  ElementType element = ElementType::F32;
  std::vector<int64_t> shape;
  bool operator==(const TensorType &) const = default;
};

/// The widest alignment that any kernel asks for, in bytes.
constexpr int kFullAlignment = 16;

/// What a kernel may assume of where an argument's elements lie. Results are always dense and
/// start at a fully aligned address.
struct Placement {
  /// Row-major without gaps. Otherwise strides are read at launch.
  bool dense = true;
  /// The dimension whose stride is one, or -1 if there is none.
  int contiguousDim = -1;
  /// A power of two, in bytes, that divides the address.
  int addressAlignment = kFullAlignment;
  /// A power of two, in bytes, that divides the contiguous dimension's extent and the other
  /// strides.
  int rowAlignment = kFullAlignment;
  bool operator==(const Placement &) const = default;
};

/// The arguments of one call, as far as they shape the code. It is what the runtime asks the
/// compiler for when no variant suits a call.
struct Specialization {
  std::string entry;
  std::vector<Placement> placements;
  /// These guide the schedule. The variant is right for every shape that the signature allows.
  std::vector<std::vector<int64_t>> typicalShapes;
};

/// An index into `Variant::scalars`.
using ScalarId = int32_t;

/// One step of the 64-bit integer program that the host evaluates before each launch. Tensors are
/// numbered arguments first, then results.
struct Scalar {
  enum class Kind : uint8_t {
    Constant,        ///< a
    Size,            ///< of tensor a, dimension b
    Stride,          ///< of tensor a, dimension b, in elements
    Address,         ///< of tensor a
    Workspace,       ///< the workspace's address, which is aligned to 256 bytes
    Multiprocessors, ///< on the device
    Counter,         ///< `Device::counter` of the call's stream
    // The rest combine the earlier scalars a and b. Division by zero gives zero.
    Add,
    Sub,
    Mul,
    Div,
    CeilDiv,
    Rem,
    Min,
    Max,
    Equal,
    LessEqual,
  };
  Kind kind = Kind::Constant;
  int64_t a = 0;
  int64_t b = 0;
  bool operator==(const Scalar &) const = default;
};

/// A call is an error unless the scalar `holds` is nonzero.
struct Check {
  ScalarId holds = 0;
  std::string message;
  bool operator==(const Check &) const = default;
};

/// A descriptor for Hopper's copy engine. Dimensions run from the contiguous one outwards. The
/// descriptor of an empty tensor is never used by a kernel, and is passed as zeros.
struct TensorMap {
  int elementBytes = 0;
  ScalarId address = 0;
  std::vector<ScalarId> sizes;
  /// In bytes, for each dimension but the first.
  std::vector<ScalarId> strides;
  std::vector<int> box;
  /// 0, 32, 64 or 128.
  int swizzleBytes = 0;
  bool operator==(const TensorMap &) const = default;
};

/// A kernel parameter that holds the low `bytes` (4 or 8) bytes of a scalar.
struct ScalarParameter {
  ScalarId value = 0;
  int bytes = 8;
  bool operator==(const ScalarParameter &) const = default;
};

using Parameter = std::variant<ScalarParameter, TensorMap>;

struct Launch {
  std::string kernel;
  /// Which of the variant's modules holds it.
  int module = 0;

  /// The one-dimensional grid. Nothing is launched when it is zero.
  ScalarId blocks = 0;
  int threads = 0;
  /// Blocks in a cluster. The kernel declares it too.
  int cluster = 1;
  /// Dynamic shared memory. Kernels have no static shared memory.
  int sharedBytes = 0;
  /// The kernel waits for its predecessor in the stream by itself, so it may start before that
  /// ends.
  bool startsEarly = false;
  std::vector<Parameter> parameters;
  bool operator==(const Launch &) const = default;
};

enum class CodeFormat : uint8_t {
  Ptx,
  Cubin,
  Hsaco,
  /// The module that the vendor's back end would be given, for the simulator.
  Bitcode,
};

/// One compilation of an entry.
struct Variant {
  /// The variant is right for arguments that keep these promises, one for each argument.
  std::vector<Placement> placements;
  std::vector<Scalar> scalars;
  std::vector<Check> checks;
  /// The variant was tuned for calls in which all of these are nonzero.
  std::vector<ScalarId> preferences;
  /// Like the checks, the preferences and the workspace's size, they depend on arguments alone.
  std::vector<std::vector<ScalarId>> resultShapes;
  ScalarId workspaceBytes = 0;
  std::vector<Launch> launches;
  /// Arguments that hold group ends, each with the rows that it divides, for hosts that can read
  /// them.
  std::vector<std::pair<int, ScalarId>> groupEnds;
  CodeFormat format = CodeFormat::Ptx;
  /// Device code. Kernels in different modules can be compiled at the same time.
  std::vector<std::string> modules;
  bool operator==(const Variant &) const = default;
};

/// A function of the source file.
struct Entry {
  std::string name;
  std::vector<TensorType> arguments;
  std::vector<TensorType> results;
  std::vector<Variant> variants;
  bool operator==(const Entry &) const = default;
};

struct Artifact {
  /// Such as "sm_90a".
  std::string target;
  std::vector<Entry> entries;
  bool operator==(const Artifact &) const = default;
};

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_ARTIFACT_H
