// Compiles through the C API, and runs the artifacts through it on the simulator.

#include "tile-c/Compiler.h"
#include "tile/Simulator/Simulator.h"

#include <gtest/gtest.h>

#include <future>

namespace {

constexpr std::string_view kOnTensors = R"(
  func.func @product(%a: tensor<?x3xf32>, %b: tensor<3x2xf32>, %c: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %d = linalg.matmul ins(%a, %b : tensor<?x3xf32>, tensor<3x2xf32>) outs(%c : tensor<?x2xf32>) -> tensor<?x2xf32>
    return %d : tensor<?x2xf32>
  })";

/// The message, or nothing for success.
std::string take(TileError *error) {
  std::string message = tileErrorMessage(error);
  tileErrorDestroy(error);
  return message;
}

/// The artifact, or else the error's message.
std::string compile(std::string_view source, TileCompileOptions options) {
  std::string artifact;
  auto receive = [](MlirStringRef bytes, void *to) {
    static_cast<std::string *>(to)->assign(bytes.data, bytes.length);
  };
  std::string error =
      take(tileCompile({source.data(), source.size()}, &options, receive, &artifact));
  return artifact + error;
}

#define EXPECT_MENTIONS(message, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, message)

class CApi : public testing::Test {
protected:
  ~CApi() override {
    tileCallDestroy(call);
    tileProgramDestroy(program);
  }

  void load(std::string_view source) {
    std::string artifact = compile(source, {.target = "sm_90a", .code = "bitcode"});
    ASSERT_EQ(take(tileProgramLoad(device, artifact.data(), artifact.size(), &program)), "")
        << artifact;
  }

  TileTensor upload(const std::vector<float> &values, std::vector<int64_t> sizes) {
    const std::vector<int64_t> &kept = shapes.emplace_back(std::move(sizes));
    TileTensor tensor{nullptr, "f32", kept.size(), kept.data(), nullptr};
    size_t bytes = values.size() * sizeof(float);
    EXPECT_EQ(take(tileDeviceAllocate(device, bytes, &tensor.data)), "");
    EXPECT_EQ(take(tileDeviceCopyIn(device, tensor.data, values.data(), bytes)), "");
    return tensor;
  }

  std::vector<float> download(const void *address, size_t count) {
    std::vector<float> values(count);
    EXPECT_EQ(take(tileDeviceCopyOut(device, values.data(), address, count * sizeof(float))), "");
    return values;
  }

  std::string create(const char *entry, const std::vector<TileTensor> &arguments) {
    return take(tileCallCreate(program, entry, arguments.data(), arguments.size(), &call));
  }

  std::unique_ptr<mlir::tile::runtime::Device> simulator =
      mlir::tile::sim::createSimulator("sm_90a");
  TileDevice *device = reinterpret_cast<TileDevice *>(simulator.get());
  TileProgram *program = nullptr;
  TileCall *call = nullptr;
  std::vector<std::vector<int64_t>> shapes;
};

TEST_F(CApi, RunsAProductOnTensors) {
  ASSERT_NO_FATAL_FAILURE(load(kOnTensors));
  ASSERT_EQ(
      create("product", {upload({1, 2, 3, 4, 5, 6}, {2, 3}), upload({1, 0, 0, 1, 1, 1}, {3, 2}),
                         upload({10, 20, 30, 40}, {2, 2})}),
      "");
  shapes.clear();
  TileTensor result;
  size_t bytes = 0;
  ASSERT_EQ(tileCallResultCount(call), 1U);
  ASSERT_EQ(take(tileCallResult(call, 0, &result, &bytes)), "");
  EXPECT_STREQ(result.element, "f32");
  EXPECT_EQ(std::vector(result.sizes, result.sizes + result.rank), (std::vector<int64_t>{2, 2}));
  ASSERT_EQ(take(tileDeviceAllocate(device, bytes, &result.data)), "");
  ASSERT_EQ(take(tileCallLaunch(call, &result.data, 1, nullptr, nullptr)), "");
  EXPECT_EQ(download(result.data, 4), (std::vector<float>{14, 25, 40, 51}));

  EXPECT_MENTIONS(take(tileCallResult(call, 1, &result, nullptr)), "below 1, found 1");
  EXPECT_MENTIONS(take(tileCallLaunch(call, nullptr, 0, nullptr, nullptr)),
                  "expected 1 results, found 0");
}

TEST_F(CApi, UpdatesMemRefsInPlace) {
  ASSERT_NO_FATAL_FAILURE(load(R"(
    !c = memref<2x1x2xf32>
    func.func @update(%a: memref<2x1x3xf32>, %b: memref<2x3x2xf32>, %scale: memref<2xf32>, %c: !c) {
      linalg.batch_matmul ins(%a, %b : memref<2x1x3xf32>, memref<2x3x2xf32>) outs(%c : !c)
      %scales = memref.alloc() : !c
      linalg.broadcast ins(%scale : memref<2xf32>) outs(%scales : !c) dimensions = [1, 2]
      linalg.mul ins(%c, %scales : !c, !c) outs(%c : !c)
      memref.dealloc %scales : !c
      return
    })"));
  TileTensor c = upload({10, 20, 30, 40}, {2, 1, 2});
  ASSERT_EQ(create("update", {upload({1, 2, 3, 4, 5, 6}, {2, 1, 3}),
                              upload({1, 0, 0, 1, 1, 1, 0, 1, 1, 0, 0, 0}, {2, 3, 2}),
                              upload({2, -1}, {2}), c}),
            "");
  ASSERT_EQ(take(tileCallLaunch(call, nullptr, 0, nullptr, nullptr)), "");
  EXPECT_EQ(download(c.data, 4), (std::vector<float>{28, 50, -35, -44}));
}

TEST_F(CApi, RefusesBadCalls) {
  ASSERT_NO_FATAL_FAILURE(load(kOnTensors));
  TileTensor a = upload({1, 2, 3}, {1, 3}), b = upload({1, 2, 3, 4, 5, 6}, {3, 2}), unknown = a;
  unknown.element = "half";
  EXPECT_MENTIONS(create("other", {}), "entries 'product', found 'other'");
  EXPECT_MENTIONS(create(nullptr, {}), "found a null pointer");
  EXPECT_MENTIONS(create("product", {a}), "expected 3 arguments, found 1");
  EXPECT_MENTIONS(create("product", {unknown}), "argument 0: expected an element type");
  EXPECT_MENTIONS(create("product", {a, a, a}), "argument 1: expected tensor<3x2xf32>");
  EXPECT_MENTIONS(create("product", {a, b, b}), "to equal");
  EXPECT_EQ(call, nullptr);
}

TEST(CCompiler, ExplainsFailures) {
  EXPECT_MENTIONS(compile("\n  tile.nothing", {.target = "sm_80"}), "<source>:2:3: error");
  EXPECT_MENTIONS(compile(kOnTensors, {.target = "sm_1"}), "found 'sm_1'");
  EXPECT_MENTIONS(compile(kOnTensors, {.target = "sm_80", .code = "exe"}), "found 'exe'");
  EXPECT_MENTIONS(compile(kOnTensors, {}), "expected a target");
}

TEST(CCompiler, CompilesOnSeveralThreads) {
  const std::array<TileCompileOptions, 2> options{{{"gfx942", "hsaco"}, {"sm_80", "ptx"}}};
  std::vector<std::future<std::string>> artifacts;
  for (size_t thread = 0; thread < 4; ++thread)
    artifacts.push_back(std::async(std::launch::async, compile, kOnTensors, options[thread % 2]));
  for (size_t thread = 0; thread < 2; ++thread) {
    std::string artifact = artifacts[thread].get();
    EXPECT_TRUE(artifact.starts_with("TILE-ARTIFACT")) << artifact;
    EXPECT_TRUE(artifact == artifacts[thread + 2].get());
  }
}

TEST(CCompiler, RegistersTheDialect) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  tileRegisterDialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, /*threadingEnabled=*/false);
  MlirStringRef name = mlirStringRefCreateFromCString("tile.grouped_gemm");
  EXPECT_FALSE(mlirContextIsRegisteredOperation(context, name));
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__tile__(), context);
  EXPECT_TRUE(mlirContextIsRegisteredOperation(context, name));
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
}

} // namespace
