#include "Fixtures.h"

using namespace mlir::tile::runtime;
using namespace mlir::tile::runtime::fixtures;

static Placement placementOf(const Tensor &tensor) { return tensor.view().placement(); }

TEST(TensorView, FindsTheStrongestPlacement) {
  EXPECT_EQ(placementOf({{4, 64}, {64, 1}}), (Placement{true, 1, 16, 16}));
  EXPECT_EQ(placementOf({{4, 20}, {}}), (Placement{true, 1, 16, 8}));
  EXPECT_EQ(placementOf({{4, 64}, {64, 1}, 0x1002}), (Placement{true, 1, 2, 16}));
  EXPECT_EQ(placementOf({{4, 64}, {66, 1}}), (Placement{false, 1, 16, 4}));
  EXPECT_EQ(placementOf({{2, 64, 7}, {448, 1, 64}}), (Placement{false, 1, 16, 16}));
  EXPECT_EQ(placementOf({{4, 64}, {0, 1}}), (Placement{false, 1, 16, 16}));
  EXPECT_EQ(placementOf({{4, 64}, {128, 2}}), (Placement{false, -1, 2, 2}));
  EXPECT_EQ(placementOf({{}, {}}), (Placement{true, -1, 16, 16}));
}

TEST(TensorView, IgnoresStridesThatAreNeverSteppedOver) {
  EXPECT_EQ(placementOf({{1, 64}, {3, 1}}), (Placement{true, 1, 16, 16}));
  EXPECT_EQ(placementOf({{0, 64}, {1, 5}, 2}), (Placement{true, 1, 16, 16}));
  EXPECT_EQ(placementOf({{1, 64, 8}, {1, 1, 64}}), (Placement{false, 1, 16, 16}));
}

TEST(TensorView, KeepsWeakerPromisesOnly) {
  Tensor dense{{4, 64}, {64, 1}}, padded{{4, 64}, {68, 1}};
  EXPECT_TRUE(dense.view().keeps({}));
  EXPECT_TRUE(dense.view().keeps({false, 1, 4, 8}));
  EXPECT_TRUE(dense.view().keeps({false, -1, 2, 2}));
  EXPECT_FALSE(dense.view().keeps({false, 0, 2, 2}));
  EXPECT_FALSE(padded.view().keeps({true, 1, 2, 2}));
  EXPECT_FALSE(padded.view().keeps({false, 1, 16, 16}));
  EXPECT_TRUE(padded.view().keeps({false, 1, 16, 8}));
}

/// Every small layout keeps its own placement, with strides that agree with it.
TEST(TensorView, StridesKeepThePromise) {
  for (int64_t rows : {0, 1, 8})
    for (int64_t columns : {0, 1, 3, 8})
      for (int64_t rowStride : {0, 1, 3, 8, 16})
        for (int64_t columnStride : {0, 1, 5, 8}) {
          Tensor tensor{{rows, columns}, {rowStride, columnStride}};
          TensorView view = tensor.view();
          Placement placement = view.placement();
          ASSERT_TRUE(view.keeps(placement));
          for (int dim : {0, 1}) {
            int64_t stride = view.strideFor(placement, dim);
            if (!view.isEmpty() && view.sizes[dim] > 1) {
              EXPECT_EQ(stride, view.strides[dim]);
            }
            if (dim == placement.contiguousDim)
              EXPECT_EQ(stride, 1);
            else
              EXPECT_EQ(2 * stride % placement.rowAlignment, 0);
          }
        }
}
