#include "Rig.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

#include <fstream>

using namespace mlir::tile;
using namespace mlir::tile::sim;
using namespace mlir::tile::sim::test;

static bool isAmd(std::string_view target) { return target.starts_with("gfx"); }

std::string test::assemble(const std::string &module, std::string_view target) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic diagnostic;
  auto parsed = llvm::parseAssemblyString(module, diagnostic, context);
  std::string output;
  llvm::raw_string_ostream stream(output);
  if (!parsed) {
    diagnostic.print("kernel", stream);
    throw std::logic_error(output);
  }
  if (parsed->getTargetTriple().empty())
    parsed->setTargetTriple(
        llvm::Triple(isAmd(target) ? "amdgcn-amd-amdhsa" : "nvptx64-nvidia-cuda"));
  llvm::WriteBitcodeToFile(*parsed, stream);
  return output;
}

std::string test::readSourceFile(const std::string &path) {
  std::ifstream file(TILE_SOURCE_DIR "/" + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string test::replaced(std::string text, std::string_view from, std::string_view to) {
  size_t position = text.find(from);
  if (position == std::string::npos)
    throw std::logic_error("the text does not contain " + std::string(from));
  for (; position != std::string::npos; position = text.find(from, position + to.size()))
    text.replace(position, from.size(), to);
  return text;
}

testing::AssertionResult test::failsWith(const std::function<void()> &run,
                                         std::initializer_list<std::string_view> parts) {
  try {
    run();
  } catch (const runtime::Error &error) {
    for (std::string_view part : parts)
      if (std::string_view(error.what()).find(part) == std::string_view::npos)
        return testing::AssertionFailure() << "no '" << part << "' in: " << error.what();
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was reported";
}

Rig::Rig(std::string target, int threads, int sharedBytes)
    : target(std::move(target)), device(createSimulator(this->target)),
      launch{.kernel = "probe", .threads = threads, .sharedBytes = sharedBytes},
      outputWords(threads) {}

std::unique_ptr<runtime::LoadedCode> Rig::load(const std::string &module) {
  return device->load({.launches = {launch},
                       .format = runtime::CodeFormat::Bitcode,
                       .modules = {assemble(module, target)}});
}

Words Rig::run(const std::string &body) {
  std::string threadId = isAmd(target) ? "amdgcn.workitem.id.x" : "nvvm.read.ptx.sreg.tid.x";
  auto code = load(R"(
    @shared = external addrspace(3) global [0 x i8], align 1024
    define void @probe(ptr addrspace(1) %in, ptr addrspace(1) %out, ptr byval([128 x i8]) %inMap,
                       ptr byval([128 x i8]) %outMap) )" +
                   attributes + " {\nentry:\n%tid = call i32 @llvm." + threadId + R"(()
      %in.own = getelementptr i32, ptr addrspace(1) %in, i32 %tid
      %out.own = getelementptr i32, ptr addrspace(1) %out, i32 %tid
      %shared.own = getelementptr i32, ptr addrspace(3) @shared, i32 %tid
      )" + body + "\nret void\n}");

  auto describe = [&](runtime::DeviceAddress address, size_t words) {
    runtime::EncodedTensorMap map;
    device->encode({4, 2, address, {32, (words + 31) / 32}, {128}, {32, 8}, 0}, map);
    return map;
  };
  runtime::DeviceAddress in = upload(input);
  runtime::DeviceAddress out = upload(Words(outputWords));
  runtime::EncodedTensorMap inMap = describe(in, input.size());
  runtime::EncodedTensorMap outMap = describe(out, outputWords);
  std::array<void *, 4> parameters{&in, &out, &inMap, &outMap};
  code->launch(0, blocks, parameters, nullptr);
  return download<uint32_t>(out, outputWords);
}
