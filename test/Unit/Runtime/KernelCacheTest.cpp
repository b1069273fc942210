// The cache, with a shell script in the compiler's place.

#include "tile/Runtime/KernelCache.h"

#include "Fixtures.h"
#include "tile/Runtime/Files.h"
#include "tile/Runtime/Serialization.h"

#include <algorithm>
#include <thread>

using namespace mlir::tile::runtime;
using namespace mlir::tile::runtime::fixtures;
namespace fs = std::filesystem;

namespace {
struct KernelCacheTest : testing::Test {
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "tile cache XXXXXX";
    root = mkdtemp(pattern.data());
    Variant variant = sampleVariant();
    variant.preferences = {Few};
    artifact = {"sm_80", {sampleEntry({variant})}};
    writeFile(root / "answer", serialize(artifact));
    writeFile(root / "runs", "");
    setCompiler("echo >> runs; printf '%s\\n' \"$@\" > words; cat > source; cat answer");
  }
  void TearDown() override { fs::remove_all(root); }

  void setCompiler(const std::string &commands) {
    writeFile(root / "compiler", "#!/bin/sh\ncd \"${0%/*}\"\n" + commands);
    fs::permissions(root / "compiler", fs::perms::owner_all);
  }
  KernelCache cache() const { return {root / "compiler", root / "cache"}; }
  size_t runs() const { return readFile(root / "runs").size(); }

  /// Calls the program as a new process would.
  void callAfresh(const Tensor &tensor) {
    FakeDevice device;
    Executable executable(device, sampleEntry({}), cache().specializer(program));
    callSample(executable, tensor);
  }

  fs::path root;
  Artifact artifact;
  Program program{"the source", "sm_80"};
};
} // namespace

TEST_F(KernelCacheTest, PassesTextAsItIs) {
  program.schedule = "a = [1, 2]; $HOME";
  program.format = CodeFormat::Ptx;
  EXPECT_EQ(cache().compile(program), artifact);
  EXPECT_EQ(readFile(root / "source"), program.source);
  EXPECT_EQ(readFile(root / "words"), "-\n--target=sm_80\n--emit=artifact\n-o\n-\n"
                                      "--schedule=a = [1, 2]; $HOME\n--code=ptx\n");
}

TEST_F(KernelCacheTest, KeysOnProgramOptionsAndCompiler) {
  for (int pass = 0; pass < 2; ++pass)
    for (const Program &each : std::vector<Program>{
             {"a", "t"}, {"b", "t"}, {"a", "u"}, {"a", "t", "s"}, {"a", "t", "", CodeFormat::Ptx}})
      cache().compile(each);
  EXPECT_EQ(runs(), 5u);
  fs::last_write_time(root / "compiler",
                      fs::last_write_time(root / "compiler") + std::chrono::seconds(1));
  cache().compile({"a", "t"});
  EXPECT_EQ(runs(), 6u);
}

TEST_F(KernelCacheTest, ReusesAVariantForOtherShapesThatItSuits) {
  callAfresh({{8, 8}});
  callAfresh({{64, 8}});
  EXPECT_EQ(runs(), 1u);
  callAfresh({{65, 8}});
  callAfresh({{65, 8}});
  EXPECT_EQ(runs(), 2u);
}

TEST_F(KernelCacheTest, ReplacesATruncatedEntry) {
  cache().compile(program);
  for (const auto &file : fs::recursive_directory_iterator(root / "cache"))
    if (file.is_regular_file())
      fs::resize_file(file, file.file_size() / 2);
  EXPECT_EQ(cache().compile(program), artifact);
  EXPECT_EQ(cache().compile(program), artifact);
  EXPECT_EQ(runs(), 2u);
}

TEST_F(KernelCacheTest, WorksWithAFolderThatCannotBeWritten) {
  // A file in the folder's place stops even root.
  writeFile(root / "cache", "");
  EXPECT_EQ(cache().compile(program), artifact);
  callAfresh({{8, 8}});
  EXPECT_EQ(runs(), 2u);
}

TEST_F(KernelCacheTest, SurvivesARace) {
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 8; ++thread)
      threads.emplace_back([&] { EXPECT_EQ(cache().compile(program), artifact); });
  }
  auto files = fs::recursive_directory_iterator(root / "cache");
  EXPECT_EQ(std::ranges::count_if(files, [](auto &file) { return file.is_regular_file(); }), 1);
}

TEST_F(KernelCacheTest, ReportsTheCompilersFailures) {
  setCompiler("echo 'error: no good' >&2; exit 1");
  EXPECT_THROW(cache().compile(program), CompileError);
  EXPECT_TRUE(failsWith([&] { cache().compile(program); }, "error: no good"));
  setCompiler("kill -TERM $$");
  EXPECT_TRUE(failsWith([&] { cache().compile(program); }, "ended on signal 15"));
  fs::remove(root / "compiler");
  EXPECT_TRUE(failsWith([&] { cache().compile(program); }, "cannot run"));
}
