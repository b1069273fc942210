// Reads inline assembly statement by statement, and gives each instruction the operands of the
// intrinsic that stands for it.

#include "Fault.h"
#include "Retarget/Retarget.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Support/Regex.h"

using namespace llvm;
namespace sim = mlir::tile::sim;
using sim::fault;

namespace {

/// A PTX statement such as `DONE: @!p op.b32 {a, b}, [c + 4];`.
struct Statement {
  StringRef label;
  StringRef predicate;
  StringRef opcode;
  /// For each operand, the registers and constants inside its braces or brackets.
  SmallVector<SmallVector<StringRef, 1>> operands;

  bool is(StringRef name) const { return opcode == name || opcode.starts_with((name + ".").str()); }
  bool has(StringRef word) const { return is_contained(split(opcode, '.'), word); }
};

class Translator {
public:
  Translator(sim::SiteBuilder &builder, CallInst &call);

  void translatePtx(StringRef text);
  void translateAmd(StringRef text);
  Value *result();

private:
  Value *read(StringRef term);
  void write(StringRef name, Value *value);
  Value *convert(Value *value, Type *type);
  SmallVector<Value *> readOperands(const Statement &statement, size_t first);
  Type *destinationType(const Statement &statement);
  void writeDestinations(const Statement &statement, Value *fields);

  void declare(const Statement &statement);
  bool translateArithmetic(const Statement &statement);
  void translateAccess(const Statement &statement);
  void translateTensorCopy(const Statement &statement);
  void translateAsyncCopy(const Statement &statement);
  void translate(const Statement &statement);

  sim::SiteBuilder &builder;
  Type *resultType;
  /// By name: "$0" and so on, and those that the text declares.
  StringMap<Value *> registers;
  /// That of the current statement, or null.
  Value *predicate = nullptr;
};

} // namespace

static constexpr StringLiteral kBlanks = " \t\r\n";

static Statement parseStatement(StringRef text) {
  static const Regex labelled("^([A-Za-z_$][A-Za-z0-9_$]*):([^:]|$)");
  auto takeWord = [&] {
    auto [word, rest] = getToken(text, kBlanks);
    text = rest.ltrim();
    return word;
  };
  Statement statement;
  text = text.ltrim(" \t\r\n{}");
  if (SmallVector<StringRef> match; labelled.match(text, &match)) {
    statement.label = match[1];
    text = text.drop_front(match[1].size() + 1).ltrim(" \t\r\n{}");
  }
  if (text.consume_front("@"))
    statement.predicate = takeWord();
  statement.opcode = takeWord();

  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= text.size() && !text.empty(); ++i) {
    char c = i < text.size() ? text[i] : ',';
    depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    if (c != ',' || depth)
      continue;
    SmallVector<StringRef> terms;
    SplitString(text.slice(start, i), terms, "{}[],|");
    auto &operand = statement.operands.emplace_back();
    for (StringRef term : terms)
      if (!term.trim().empty())
        operand.push_back(term.trim());
    if (operand.empty())
      fault("an operand of '{0}' is empty", statement.opcode);
    start = i + 1;
  }
  return statement;
}

static void requireOperands(const Statement &statement, size_t count) {
  if (statement.operands.size() < count)
    fault("'{0}' needs {1} operands, but has {2}", statement.opcode, count,
          statement.operands.size());
}

/// The bits of a type such as "b32" or "f16x2", or zero.
static unsigned bitsOf(StringRef type) {
  auto [element, count] = type.drop_while(isAlpha).split('x');
  unsigned bits = 0;
  return type == "pred" ? 1 : element.getAsInteger(10, bits) ? 0 : count == "2" ? 2 * bits : bits;
}

Translator::Translator(sim::SiteBuilder &builder, CallInst &call)
    : builder(builder), resultType(call.getType()) {
  auto constraints = cast<InlineAsm>(call.getCalledOperand())->ParseConstraints();
  unsigned outputs = count_if(constraints, [](auto &c) { return c.Type == InlineAsm::isOutput; });
  for (auto [index, constraint] : enumerate(constraints)) {
    Value *&value = registers["$" + std::to_string(index)];
    if (constraint.Type == InlineAsm::isInput)
      value = call.getArgOperand(index - outputs);
    else if (constraint.hasMatchingInput())
      value = call.getArgOperand(constraint.MatchingInput - outputs);
    else if (constraint.Type == InlineAsm::isOutput)
      value = Constant::getNullValue(outputs > 1 ? resultType->getStructElementType(index)
                                                 : resultType);
  }
}

Value *Translator::result() {
  if (resultType->isVoidTy())
    return nullptr;
  if (!resultType->isStructTy())
    return convert(read("$0"), resultType);
  Value *fields = PoisonValue::get(resultType);
  for (auto [index, type] : enumerate(resultType->subtypes()))
    fields =
        builder.CreateInsertValue(fields, convert(read("$" + std::to_string(index)), type), index);
  return fields;
}

Value *Translator::convert(Value *value, Type *type) {
  if (value->getType() == type)
    return value;
  auto integerLike = [&](Type *other) {
    return builder.getIntNTy(other->isPointerTy() ? 64 : other->getPrimitiveSizeInBits());
  };
  value = builder.CreateBitOrPointerCast(value, integerLike(value->getType()));
  return builder.CreateBitOrPointerCast(builder.CreateZExtOrTrunc(value, integerLike(type)), type);
}

Value *Translator::read(StringRef term) {
  if (Value *value = registers.lookup(term))
    return value;
  if (term.consume_front("!"))
    return builder.CreateIsNull(read(term));
  if (auto [base, offset] = term.split('+'); !offset.empty())
    return builder.CreateAdd(convert(read(base.trim()), builder.getInt64Ty()),
                             builder.CreateSExt(read(offset.trim()), builder.getInt64Ty()));
  if (term.consume_front("%"))
    return builder.createSite(("read.ptx.sreg." + term).str(), {}, builder.getInt32Ty());
  int64_t number = 0;
  bool isFloat = term.consume_front_insensitive("0f");
  if (term.getAsInteger(isFloat ? 16 : 0, number))
    fault("the simulator does not know the operand '{0}'", term);
  return isInt<33>(number) ? builder.getInt32(static_cast<uint32_t>(number))
                           : builder.getInt64(number);
}

void Translator::write(StringRef name, Value *value) {
  if (name == "_")
    return;
  Value *old = read(name);
  value = convert(value, old->getType());
  registers[name] = predicate ? builder.CreateSelect(predicate, value, old) : value;
}

SmallVector<Value *> Translator::readOperands(const Statement &statement, size_t first) {
  SmallVector<Value *> values;
  for (const auto &operand : drop_begin(statement.operands, first))
    for (StringRef term : operand)
      values.push_back(read(term));
  return values;
}

Type *Translator::destinationType(const Statement &statement) {
  SmallVector<Type *> types;
  for (StringRef name : statement.operands[0])
    types.push_back(name == "_" ? builder.getInt32Ty() : read(name)->getType());
  return StructType::get(builder.getContext(), types);
}

void Translator::writeDestinations(const Statement &statement, Value *fields) {
  for (auto [index, name] : enumerate(statement.operands[0]))
    write(name, builder.CreateExtractValue(fields, index));
}

void Translator::declare(const Statement &statement) {
  requireOperands(statement, 1);
  // The type is part of the opcode or of the first operand: `.reg.b32 a` or `.reg .b32 a`.
  StringRef type = statement.opcode.drop_front(strlen(".reg"));
  SmallVector<StringRef> names;
  for (const auto &operand : statement.operands)
    names.push_back(operand[0]);
  if (type.empty())
    std::tie(type, names[0]) = getToken(names[0], kBlanks);
  unsigned bits = bitsOf(type.drop_front());
  if (!bits)
    fault("the simulator does not know the register type '{0}'", type);
  for (StringRef name : names)
    registers[name.trim()] = builder.getIntN(bits, 0);
}

/// Translates the few instructions that only pass values between others.
bool Translator::translateArithmetic(const Statement &statement) {
  if (!statement.is("setp") && !statement.is("selp") && !statement.is("mov"))
    return false;
  requireOperands(statement, statement.is("mov") ? 2 : statement.is("setp") ? 3 : 4);
  SmallVector<Value *> values = readOperands(statement, 1);
  if (statement.operands[0].size() != 1 || values.size() != statement.operands.size() - 1)
    return false;
  StringRef target = statement.operands[0][0];
  if (statement.is("mov")) {
    write(target, values[0]);
    return true;
  }
  Value *second = convert(values[1], values[0]->getType());
  if (statement.is("selp")) {
    write(target, builder.CreateSelect(values[2], values[0], second));
    return true;
  }
  if (!second->getType()->isIntegerTy() || !(statement.has("eq") || statement.has("ne")))
    return false;
  write(target, builder.CreateICmp(statement.has("eq") ? CmpInst::ICMP_EQ : CmpInst::ICMP_NE,
                                   values[0], second));
  return true;
}

void Translator::translateAccess(const Statement &statement) {
  requireOperands(statement, 2);
  bool isLoad = statement.is("ld");
  StringRef space = statement.opcode.contains(".shared") ? "shared"
                    : statement.has("global")            ? "global"
                                                         : "generic";
  unsigned bits = bitsOf(statement.opcode.rsplit('.').second);
  if (bits < 8)
    fault("the simulator does not know the instruction '{0}'", statement.opcode);
  Type *element = builder.getIntNTy(bits);
  const auto &data = statement.operands[isLoad ? 0 : 1];
  Value *address = read(statement.operands[isLoad ? 1 : 0][0]);
  uint64_t size = data.size() * bits / 8;
  if (isLoad) {
    Type *type = StructType::get(builder.getContext(), SmallVector<Type *>(data.size(), element));
    writeDestinations(statement, builder.createRead(space, address, type, size, predicate));
    return;
  }
  SmallVector<Value *> values;
  for (StringRef term : data)
    values.push_back(convert(read(term), element));
  builder.createWrite(space, address, values, size, predicate);
}

void Translator::translateTensorCopy(const Statement &statement) {
  bool isLoad = statement.opcode.contains("mbarrier");
  bool multicasts = statement.has("multicast::cluster");
  requireOperands(statement, 2 + isLoad + multicasts);
  const auto &tensor = statement.operands[isLoad ? 1 : 0];
  SmallVector<Value *> values{read(statement.operands[isLoad ? 0 : 1][0])};
  if (isLoad)
    values.push_back(read(statement.operands[2][0]));
  for (StringRef term : tensor)
    values.push_back(read(term));
  if (isLoad)
    values.append({multicasts ? read(statement.operands[3][0]) : builder.getInt16(0),
                   builder.getInt64(0), builder.getInt1(multicasts)});
  std::string name =
      formatv("cp.async.bulk.tensor.{0}.{1}.{2}d", isLoad ? "g2s" : "s2g",
              statement.opcode.contains("im2col") ? "im2col" : "tile", tensor.size() - 1);
  builder.createSite(name, values, nullptr, predicate);
}

void Translator::translateAsyncCopy(const Statement &statement) {
  requireOperands(statement, 3);
  SmallVector<Value *> values = readOperands(statement, 0);
  if (statement.has("L2::cache_hint"))
    values.pop_back();
  auto *size = dyn_cast<ConstantInt>(values[2]);
  if (!size)
    fault("the size of '{0}' must be a constant", statement.opcode);
  values.erase(values.begin() + 2);
  if (values.back()->getType()->isIntegerTy(1))
    values.back() =
        builder.CreateSelect(values.back(), builder.getIntN(size->getBitWidth(), 0), size);
  std::string name = formatv("cp.async.{0}.shared.global.{1}", statement.has("cg") ? "cg" : "ca",
                             size->getZExtValue());
  builder.createSite(name, values, nullptr, predicate);
}

static bool hasDestination(const Statement &statement) {
  static const Regex opcodes("^(mbarrier\\.(arrive|try_wait|test_wait)|wgmma\\.mma_async|mma|"
                             "ldmatrix|mapa|elect|createpolicy|shfl|vote|match|cvt|prmt|ex2|lg2|"
                             "rcp|tanh|rsqrt|sqrt|div)(\\.|$)");
  return opcodes.match(statement.opcode);
}

void Translator::translate(const Statement &statement) {
  if (statement.is(".reg"))
    return declare(statement);
  if (translateArithmetic(statement))
    return;
  if (statement.is("ld") || (statement.is("st") && !statement.is("st.async")))
    return translateAccess(statement);
  if (statement.is("cp.async.bulk.tensor"))
    return translateTensorCopy(statement);
  if (statement.is("cp.async.ca") || statement.is("cp.async.cg"))
    return translateAsyncCopy(statement);
  if (!hasDestination(statement)) {
    builder.createSite(statement.opcode, readOperands(statement, 0), nullptr, predicate);
    return;
  }

  requireOperands(statement, 1);
  // A wgmma reads its destination too.
  SmallVector<Value *> values = readOperands(statement, statement.is("wgmma") ? 0 : 1);
  // Intrinsics take the member mask first.
  if (!values.empty() && (statement.is("shfl") || statement.is("vote") || statement.is("match")))
    std::rotate(values.begin(), values.end() - 1, values.end());
  writeDestinations(statement, builder.createSite(statement.opcode, values,
                                                  destinationType(statement), predicate));
  // The simulator holds a thread until its wait succeeds, so the loop around one never repeats.
  if (statement.is("mbarrier.try_wait"))
    write(statement.operands[0][0], builder.getTrue());
}

/// Removes comments, and spells `${1}` as `$1` and a label's `${:uid}` as nothing.
static std::string normalize(StringRef text) {
  static const Regex noise("//[^\n]*|\\$\\{:uid\\}");
  static const Regex braced("\\$\\{([0-9]+)(:[a-z])?\\}");
  std::string plain = text.str();
  while (noise.match(plain))
    plain = noise.sub("", plain);
  while (braced.match(plain))
    plain = braced.sub("$\\1", plain);
  return plain;
}

void Translator::translatePtx(StringRef text) {
  std::string plain = normalize(text);
  StringRef skippingTo;
  for (StringRef piece : split(plain, ';')) {
    Statement statement = parseStatement(piece);
    if (statement.label == skippingTo)
      skippingTo = {};
    if (statement.opcode.empty() || !skippingTo.empty())
      continue;
    predicate = statement.predicate.empty() ? nullptr : read(statement.predicate);
    if (!statement.is("bra")) {
      translate(statement);
      continue;
    }
    requireOperands(statement, 1);
    if (predicate && !isa<ConstantInt>(predicate))
      fault("the simulator knows only the branches of a loop around mbarrier.try_wait");
    if (!predicate || cast<ConstantInt>(predicate)->isOne())
      skippingTo = statement.operands[0][0];
  }
  if (!skippingTo.empty())
    fault("the simulator does not know backward branches, such as that to '{0}'", skippingTo);
}

void Translator::translateAmd(StringRef text) {
  static const Regex vmcnt("vmcnt\\(([0-9]+)\\)");
  for (StringRef line : split(text, '\n')) {
    auto [opcode, rest] = getToken(line.split(';').first, kBlanks);
    if (opcode.empty())
      continue;
    if (opcode != "s_waitcnt") {
      builder.createSite(opcode);
      continue;
    }
    unsigned count = 0;
    if (SmallVector<StringRef> match; vmcnt.match(rest, &match) && to_integer(match[1], count))
      builder.createSite(opcode, builder.getInt32(count % 16 | count / 16 << 14));
    else if (!rest.contains("cnt("))
      builder.createSite(opcode, read(rest.trim()));
  }
}

Value *sim::translateAssembly(SiteBuilder &builder, CallInst &call) {
  StringRef text = cast<InlineAsm>(call.getCalledOperand())->getAsmString();
  Translator translator(builder, call);
  try {
    if (builder.chip.vendor == Vendor::Nvidia)
      translator.translatePtx(text);
    else
      translator.translateAmd(text);
  } catch (const runtime::Error &error) {
    fault("{0}, in the inline assembly \"{1}\"", error.what(), text);
  }
  return translator.result();
}
