#include "Npy.h"

#include "tile/Runtime/Types.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::runtime;

static constexpr StringLiteral kMagic = "\x93NUMPY";

static constexpr std::pair<ElementType, StringLiteral> kNativeTypes[] = {
    {ElementType::Bool, "|b1"}, {ElementType::I8, "|i1"},  {ElementType::I16, "<i2"},
    {ElementType::I32, "<i4"},  {ElementType::I64, "<i8"}, {ElementType::F16, "<f2"},
    {ElementType::F32, "<f4"},  {ElementType::F64, "<f8"}};

static std::string descriptorOf(ElementType element) {
  for (auto [type, descriptor] : kNativeTypes)
    if (type == element)
      return descriptor.str();
  return "<V" + std::to_string(elementBytes(element));
}

/// What the file holds, given that `wanted` is hoped for.
static std::optional<ElementType> parseDescriptor(StringRef descriptor, ElementType wanted) {
  // Types that NumPy lacks are saved as raw bytes or as unsigned integers. ml_dtypes calls e5m2 f1.
  std::string raw = descriptorOf(wanted);
  if (raw[1] == 'V' && (llvm::Regex("^[<|][Vu]" + raw.substr(2) + "$").match(descriptor) ||
                        (wanted == ElementType::F8E5M2 && descriptor == "<f1")))
    return wanted;
  for (auto [type, native] : kNativeTypes)
    if (descriptor == native)
      return type;
  return std::nullopt;
}

/// The first group of `pattern` in the value of `key`, in a header that is a Python dictionary.
static StringRef headerField(StringRef header, StringRef key, StringRef pattern) {
  SmallVector<StringRef> groups;
  if (!llvm::Regex(("['\"]" + key + "['\"] *: *" + pattern).str()).match(header, &groups))
    throw Error(("expected a .npy header with a plain '" + key + "'").str());
  return groups[1];
}

/// Removes everything before the elements from `file`, and returns the header.
static StringRef takeHeader(StringRef &file) {
  if (!file.consume_front(kMagic) || file.size() < 6)
    throw Error("expected a .npy file");
  if (file[0] < 1 || file[0] > 3)
    throw Error(llvm::formatv("expected .npy version 1, 2 or 3, found {0}", int(file[0])));
  bool isShort = file[0] == 1;
  size_t length = isShort ? llvm::support::endian::read16le(file.data() + 2)
                          : llvm::support::endian::read32le(file.data() + 2);
  file = file.substr(isShort ? 4 : 6);
  StringRef header = file.take_front(length);
  file = file.substr(length);
  return header;
}

static ReferenceTensor parseNpy(StringRef file, const runtime::TensorType &expected, bool isEnds,
                                Storage::Order &order) {
  StringRef header = takeHeader(file);
  StringRef descriptor = headerField(header, "descr", "['\"]([^'\"]*)['\"]");
  bool isFortran = headerField(header, "fortran_order", "(True|False)") == "True";
  order = isFortran ? Storage::Order::ColumnMajor : Storage::Order::RowMajor;
  std::vector<int64_t> shape;
  for (StringRef size : llvm::split(headerField(header, "shape", "\\(([0-9, ]*)\\)"), ','))
    if (!size.trim().empty() && size.trim().getAsInteger(10, shape.emplace_back()))
      throw Error(("expected a size in the .npy header, found " + size).str());

  std::string wanted = "expected " + typeName(expected.element, expected.shape) + ", found ";
  std::optional<ElementType> element = parseDescriptor(descriptor, expected.element);
  if (!element)
    throw Error(wanted + "elements of NumPy's type '" + descriptor.str() + "'");
  bool converts = isEnds && (element == ElementType::I32 || element == ElementType::I64);
  if ((element != expected.element && !converts) || !matchesShape(expected.shape, shape))
    throw Error(wanted + typeName(*element, shape));

  runtime::TensorType type{*element, shape};
  if (file.size() != countBytes(type))
    throw Error(
        llvm::formatv("expected {0} bytes of elements, found {1}", countBytes(type), file.size()));
  const auto *elements = reinterpret_cast<const std::byte *>(file.data());
  ReferenceTensor tensor{type, {elements, elements + file.size()}};
  if (isFortran && !file.empty())
    copyElements(type, tensor.bytes.data(), Storage().strides(shape),
                 std::vector(tensor.bytes).data(), Storage{order}.strides(shape));
  return converts ? integerTensor(expected.element, integersOf(tensor)) : std::move(tensor);
}

ReferenceTensor tile::readNpy(StringRef path, const runtime::TensorType &expected, bool isEnds,
                              Storage::Order &order) {
  try {
    auto file = llvm::MemoryBuffer::getFile(path);
    if (!file)
      throw Error(file.getError().message());
    return parseNpy((*file)->getBuffer(), expected, isEnds, order);
  } catch (const Error &error) {
    throw Error((path + ": " + error.what()).str());
  }
}

void tile::writeNpy(raw_ostream &out, const ReferenceTensor &tensor) {
  std::string header =
      "{'descr': '" + descriptorOf(tensor.type.element) + "', 'fortran_order': False, 'shape': (";
  for (int64_t size : tensor.type.shape)
    header += std::to_string(size) + ", ";
  header += ")}";
  // The elements start at a multiple of 64 bytes.
  size_t prefix = kMagic.size() + 4;
  header.resize(llvm::alignTo(prefix + header.size() + 1, 64) - prefix, ' ');
  header.back() = '\n';
  out << kMagic << char(1) << char(0) << char(header.size()) << char(header.size() >> 8) << header;
  out.write(reinterpret_cast<const char *>(tensor.bytes.data()), tensor.bytes.size());
}
