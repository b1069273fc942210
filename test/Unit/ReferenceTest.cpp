// The reference against values worked out by hand, before fusion and after it.

#include "tile/Reference/Reference.h"
#include "tile/Dialect/TileDialect.h"
#include "tile/Transforms/TensorPasses.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

#include <gtest/gtest.h>

#include <cmath>
#include <span>

using namespace mlir;
using namespace mlir::tile;
using runtime::ElementType;

namespace {

using Floats = std::vector<float>;
using Shape = std::vector<int64_t>;

template <typename T>
ReferenceTensor makeTensor(ElementType element, Shape shape, const std::vector<T> &values) {
  std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  return {{element, std::move(shape)}, {bytes.begin(), bytes.end()}};
}

ReferenceTensor floats(Shape shape, const Floats &values) {
  return makeTensor(ElementType::F32, std::move(shape), values);
}

ReferenceTensor ends(const std::vector<int32_t> &values) {
  return makeTensor(ElementType::I32, {std::ssize(values)}, values);
}

template <typename T = float>
std::vector<T> valuesOf(const ReferenceTensor &tensor) {
  const auto *first = reinterpret_cast<const T *>(tensor.bytes.data());
  size_t count = tensor.bytes.size() / sizeof(T);
  return {first, first + count};
}

/// The parameter says whether to fuse first.
class Reference : public testing::TestWithParam<bool> {
protected:
  /// Runs the function `f`. A failure gives no results, and sets `error`.
  std::vector<ReferenceTensor> run(StringRef source, ArrayRef<ReferenceTensor> arguments) {
    MLIRContext context(MLIRContext::Threading::DISABLED);
    context.loadDialect<TileDialect, func::FuncDialect, linalg::LinalgDialect>();
    ScopedDiagnosticHandler handler(&context, [&](Diagnostic &found) { error = found.str(); });
    OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, &context);
    PassManager passes(&context);
    if (GetParam())
      passes.addPass(createTileFuse());
    if (!module || failed(passes.run(*module)))
      return {};
    return runReference(*module, "f", arguments).value_or(std::vector<ReferenceTensor>());
  }

  std::string error;
};

constexpr StringLiteral kProduct = R"(
  func.func @f(%x: tensor<?x?xf32>, %w: tensor<?x?x?xf32>, %e: tensor<?xi32>) -> tensor<?x?xf32> {
    %y = tile.grouped_gemm %x, %w, %e
        : (tensor<?x?xf32>, tensor<?x?x?xf32>, tensor<?xi32>) -> tensor<?x?xf32>
    return %y : tensor<?x?xf32>
  })";

TEST_P(Reference, EachRowUsesItsGroupAndSpareRowsAreZero) {
  auto results = run(kProduct, {floats({4, 2}, {1, 2, 3, 4, 5, 6, NAN, NAN}),
                                floats({3, 2, 1}, {1, 10, NAN, NAN, 100, 1000}), ends({1, 1, 3})});
  ASSERT_EQ(results.size(), 1U) << error;
  EXPECT_EQ(results[0].type.shape, (Shape{4, 1}));
  EXPECT_EQ(valuesOf(results[0]), (Floats{21, 4300, 6500, 0}));
}

TEST_P(Reference, EmptyTensors) {
  auto noDepth = run(kProduct, {floats({2, 0}, {}), floats({1, 0, 2}, {}), ends({2})});
  ASSERT_EQ(noDepth.size(), 1U) << error;
  EXPECT_EQ(valuesOf(noDepth[0]), Floats(4, 0));

  auto noRows = run(kProduct, {floats({0, 1}, {}), floats({1, 1, 2}, {1, 2}), ends({0})});
  ASSERT_EQ(noRows.size(), 1U) << error;
  EXPECT_EQ(noRows[0].type.shape, (Shape{0, 2}));

  auto noColumns = run(kProduct, {floats({1, 1}, {1}), floats({1, 1, 0}, {}), ends({1})});
  ASSERT_EQ(noColumns.size(), 1U) << error;
  EXPECT_EQ(noColumns[0].type.shape, (Shape{1, 0}));
}

TEST_P(Reference, ProductLargerThanATile) {
  constexpr int64_t kM = 70, kN = 1030, kK = 67;
  Floats x(kM * kK), w(kK * kN), expected(kM * kN);
  for (auto [index, value] : llvm::enumerate(x))
    value = static_cast<float>(index % 7);
  for (auto [index, value] : llvm::enumerate(w))
    value = static_cast<float>(index % 11);
  for (int64_t m : llvm::seq(kM))
    for (int64_t k : llvm::seq(kK))
      for (int64_t n : llvm::seq(kN))
        expected[m * kN + n] += x[m * kK + k] * w[k * kN + n];
  auto results = run(kProduct, {floats({kM, kK}, x), floats({1, kK, kN}, w), ends({kM})});
  ASSERT_EQ(results.size(), 1U) << error;
  EXPECT_TRUE(valuesOf(results[0]) == expected);
}

TEST_P(Reference, BadArgumentsAreErrors) {
  ReferenceTensor x = floats({2, 1}, {1, 2}), w = floats({2, 1, 1}, {1, 2});
  auto errorOf = [&](ArrayRef<ReferenceTensor> arguments) {
    EXPECT_TRUE(run(kProduct, arguments).empty());
    return StringRef(error);
  };
  EXPECT_TRUE(errorOf({x, w, ends({2, 1})}).contains("do not decrease")) << error;
  EXPECT_TRUE(errorOf({x, w, ends({-1, 1})}).contains("not negative")) << error;
  EXPECT_TRUE(errorOf({x, w, ends({1, 3})}).contains("do not exceed")) << error;
  EXPECT_TRUE(errorOf({x, w, ends({1})}).contains("as many group ends")) << error;
  EXPECT_TRUE(errorOf({floats({1, 2}, {1, 2}), w, ends({1, 1})}).contains("dimension")) << error;
  EXPECT_TRUE(errorOf({x, x, ends({1, 2})}).contains("expected argument 1")) << error;
  EXPECT_TRUE(errorOf({x, w}).contains("expected 3 arguments")) << error;
}

TEST_P(Reference, InterleavedGateWithBiasByGroupAndTransposedOutput) {
  auto results = run(R"(
    func.func @f(%x: tensor<3x1xf32>, %w: tensor<2x4x1xf32>, %e: tensor<2xi32>,
                 %b: tensor<2x4xf32>) -> tensor<2x3xf32> {
      %p = tile.grouped_gemm %x, %w, %e {transpose_b}
          : (tensor<3x1xf32>, tensor<2x4x1xf32>, tensor<2xi32>) -> tensor<3x4xf32>
      %r = tile.expand_groups %b, %e : tensor<2x4xf32>, tensor<2xi32> -> tensor<3x4xf32>
      %s = arith.addf %p, %r : tensor<3x4xf32>
      %even = tensor.extract_slice %s[0, 0] [3, 2] [1, 2] : tensor<3x4xf32> to tensor<3x2xf32>
      %odd = tensor.extract_slice %s[0, 1] [3, 2] [1, 2] : tensor<3x4xf32> to tensor<3x2xf32>
      %d = arith.subf %even, %odd : tensor<3x2xf32>
      %y = tile.epilogue_shuffle %d {transpose} : tensor<3x2xf32> to tensor<2x3xf32>
      return %y : tensor<2x3xf32>
    })",
                     {floats({3, 1}, {1, 2, 3}), floats({2, 4, 1}, {1, 2, 4, 8, 3, 9, 27, 81}),
                      ends({1, 2}), floats({2, 4}, {100, 0, 200, 0, 0, 300, 0, 400})});
  ASSERT_EQ(results.size(), 1U) << error;
  EXPECT_EQ(valuesOf(results[0]), (Floats{99, -312, 0, 196, -508, 0}));
}

TEST_P(Reference, SiluAtTheExtremes) {
  auto results = run(R"(
    func.func @f(%x: tensor<6xf32>) -> tensor<6xf32> {
      %y = tile.silu %x : tensor<6xf32>
      return %y : tensor<6xf32>
    })",
                     {floats({6}, {1, 100, -65504, INFINITY, -INFINITY, NAN})});
  ASSERT_EQ(results.size(), 1U) << error;
  Floats y = valuesOf(results[0]);
  EXPECT_FLOAT_EQ(y[0], 0.7310586F);
  EXPECT_EQ(Floats(y.begin() + 1, y.end() - 1), (Floats{100, 0, INFINITY, 0}));
  EXPECT_TRUE(std::isnan(y[5]));
}

TEST_P(Reference, SmallFloatsRoundToNearestEven) {
  auto results = run(R"(
    func.func @f(%x: tensor<3xf32>) -> (tensor<3xbf16>, tensor<3xf16>, tensor<3xf8E4M3FN>) {
      %b = arith.truncf %x : tensor<3xf32> to tensor<3xbf16>
      %h = arith.truncf %x : tensor<3xf32> to tensor<3xf16>
      %one = arith.constant dense<1.0> : tensor<3xf16>
      %sum = arith.addf %h, %one : tensor<3xf16>
      %q = arith.truncf %h : tensor<3xf16> to tensor<3xf8E4M3FN>
      return %b, %sum, %q : tensor<3xbf16>, tensor<3xf16>, tensor<3xf8E4M3FN>
    })",
                     {floats({3}, {257, 259, -1.0625})});
  ASSERT_EQ(results.size(), 3U) << error;
  EXPECT_EQ(valuesOf<uint16_t>(results[0]), (std::vector<uint16_t>{0x4380, 0x4382, 0xbf88}));
  EXPECT_EQ(valuesOf<uint16_t>(results[1]), (std::vector<uint16_t>{0x5c08, 0x5c10, 0xac00}));
  EXPECT_EQ(valuesOf<uint8_t>(results[2]), (std::vector<uint8_t>{0x78, 0x78, 0xb8}));
}

TEST_P(Reference, MathOps) {
  const std::pair<std::string, double> cases[] = {
      {"erf", std::erf(0.5)},     {"erfc", std::erfc(0.5)},   {"tanh", std::tanh(0.5)},
      {"expm1", std::expm1(0.5)}, {"log1p", std::log1p(0.5)}, {"rsqrt", std::sqrt(2.0)},
      {"cbrt", std::cbrt(0.5)},   {"asinh", std::asinh(0.5)}, {"roundeven", 0}};
  for (const auto &[name, expected] : cases) {
    auto results = run("func.func @f(%x: tensor<f32>) -> tensor<f32> { %y = math." + name +
                           " %x : tensor<f32> return %y : tensor<f32> }",
                       {floats({}, {0.5})});
    ASSERT_EQ(results.size(), 1U) << name << ": " << error;
    EXPECT_FLOAT_EQ(valuesOf(results[0])[0], expected) << name;
  }
}

TEST_P(Reference, ReturnsArgumentsSlicesAndConstants) {
  auto results = run(R"(
    func.func @f(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
      %s = tensor.extract_slice %x[1] [2] [2] : tensor<4xf32> to tensor<2xf32>
      %c = arith.constant dense<7.0> : tensor<2xf32>
      return %x, %s, %c, %s : tensor<4xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
    })",
                     {floats({4}, {1, 2, 3, 4})});
  ASSERT_EQ(results.size(), 4U) << error;
  EXPECT_EQ(valuesOf(results[0]), (Floats{1, 2, 3, 4}));
  EXPECT_EQ(valuesOf(results[1]), (Floats{2, 4}));
  EXPECT_EQ(valuesOf(results[2]), (Floats{7, 7}));
  EXPECT_EQ(valuesOf(results[3]), (Floats{2, 4}));
}

TEST_P(Reference, ReturnsOneValueTwice) {
  auto results = run(R"(
    func.func @f(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
      %y = arith.negf %x : tensor<2xf32>
      return %y, %y : tensor<2xf32>, tensor<2xf32>
    })",
                     {floats({2}, {1, 2})});
  ASSERT_EQ(results.size(), 2U) << error;
  EXPECT_EQ(valuesOf(results[0]), (Floats{-1, -2}));
  EXPECT_EQ(valuesOf(results[1]), (Floats{-1, -2}));
}

INSTANTIATE_TEST_SUITE_P(, Reference, testing::Bool(),
                         [](const auto &info) { return info.param ? "Fused" : "AsWritten"; });

} // namespace
