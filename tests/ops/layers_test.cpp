// Inference, errors and edges of the layer families. The ONNX node cases check their numbers.
#include <cmath>

#include "base/dtype.h"
#include "ir/op_context.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/nn/recurrent.h"
#include "ops/vision/detection.h"
#include "ops/vision/resize.h"
#include "ops/vision/sampling.h"
#include "support/checks.h"

namespace octavo::ops {
namespace {

using testing::random_tensor;
using testing::refuses;

Dim batch() { return Dim::symbol("n"); }
Dim length() { return Dim::symbol("t"); }

ValueInfo floats(Dims dims) { return {.type = {.dims = std::move(dims)}}; }
ValueInfo any_rank() { return {}; }
ValueInfo float_list(const Floats& values) {
  return ValueInfo::of(Tensor::of({std::ssize(values)}, values));
}

// An input that is left out is nullopt.
std::string inferred(const Op& op, const std::vector<std::optional<ValueInfo>>& inputs) {
  std::vector<const ValueInfo*> pointers;
  pointers.reserve(inputs.size());
  for (const std::optional<ValueInfo>& input : inputs)
    pointers.push_back(input ? &*input : nullptr);
  const TensorType type = infer(op, pointers, 1)[0].type;
  return type.dims ? to_string(*type.dims) : "[...]";
}

::testing::AssertionResult refused(const Op& op,
                                   const std::vector<std::optional<ValueInfo>>& inputs,
                                   std::string_view cause) {
  return refuses([&] { inferred(op, inputs); }, {cause});
}

Floats result(const Op& op, const std::vector<Tensor>& inputs) {
  return to_floats(evaluate(op, inputs)[0]);
}

TEST(Conv, KeepsTheSymbolsThatItsWindowCannotChange) {
  const Conv op{.window = {.strides = {1, 2}, .pads = {1, 1, 1, 1}}};
  EXPECT_EQ(inferred(op, {floats({batch(), 3, length(), length()}), floats({8, 3, 3, 3})}),
            "[n,8,t,?]");
  EXPECT_EQ(inferred(op, {any_rank(), floats({8, 3, 3, 3})}), "[?,8,?,?]");
  EXPECT_EQ(inferred(op, {any_rank(), any_rank()}), "[...]");
}

TEST(Conv, RefusesOperandsThatDoNotFit) {
  const ValueInfo x = floats({1, 4, 5, 5});
  EXPECT_TRUE(refused(Conv{}, {x, floats({8, 3, 3, 3})}, "channels"));
  EXPECT_TRUE(refused(Conv{.group = 2}, {x, floats({3, 2, 3, 3})}, "2 groups"));
  EXPECT_TRUE(refused(Conv{.group = 0}, {x, floats({3, 4, 3, 3})}, "group is 0"));
  EXPECT_TRUE(refused(Conv{}, {x, floats({8, 4, 3})}, "rank 4"));
  EXPECT_TRUE(refused(Conv{}, {x, floats({8, 4, 3, 3}), floats({7})}, "the bias"));
  EXPECT_TRUE(refused(Conv{}, {x, floats({8, 4, 6, 6})}, "does not fit"));
}

TEST(Conv, GivesTheBiasWhereItSeesOnlyPadding) {
  const Tensor one = Tensor::of<float>({1, 1, 1}, {2});
  EXPECT_EQ(result(Conv{.window = {.pads = {2, 1}}}, {one, one, Tensor::of<float>({1}, {1})}),
            (Floats{1, 1, 5, 1}));
}

// <conv(x), y> = <x, conv_transpose(y)>, whatever the geometry.
TEST(ConvTranspose, IsTheAdjointOfConv) {
  const auto dot = [](const Tensor& a, const Tensor& b) {
    return scalar_of(evaluate(MatMul{}, {a.reshaped({a.size()}), b.reshaped({b.size()})})[0]);
  };
  const Window window{.strides = {2, 3}, .pads = {1, 0, 2, 1}, .dilations = {2, 1}};
  const Tensor x = random_tensor({2, 4, 9, 8}, 1);
  const Tensor w = random_tensor({6, 2, 3, 2}, 2);
  const Tensor forward = evaluate(Conv{window, 2}, {x, w})[0];
  const Tensor y = random_tensor(forward.shape(), 3);
  const Tensor back = evaluate(ConvTranspose{window, 2, {1, 1}}, {y, w})[0];
  // Only the rounding of a few hundred results to float32 lies between the two.
  EXPECT_NEAR(dot(forward, y), dot(x, back), 1e-4);
}

TEST(ConvTranspose, InfersFromWhatIsKnown) {
  const ValueInfo x = floats({batch(), 4, length()});
  EXPECT_EQ(inferred(ConvTranspose{{.pads = {1, 1}}, 2}, {x, floats({4, 3, 3})}), "[n,6,t]");
  EXPECT_EQ(inferred(ConvTranspose{.output_shape = {9}}, {x, floats({4, 3, 3})}), "[n,3,9]");
  EXPECT_TRUE(refused(ConvTranspose{{.pads = {5, 5}}}, {floats({1, 4, 2}), floats({4, 3, 3})},
                      "larger than"));
}

TEST(Pooling, TakesItsRankFromTheKernel) {
  EXPECT_EQ(inferred(MaxPool{{.kernel_shape = {2, 2}}}, {any_rank()}), "[?,?,?,?]");
  EXPECT_EQ(inferred(GlobalAveragePool{}, {floats({batch(), 3, length()})}), "[n,3,1]");
  EXPECT_TRUE(refused(MaxPool{}, {floats({1, 1, 4})}, "kernel_shape is missing"));
  EXPECT_TRUE(refused(GlobalMaxPool{}, {floats({1, 4})}, "spatial axes"));
}

TEST(AveragePool, CountsPaddingButNotWhatRoundingUpAdds) {
  const AveragePool op{{.kernel_shape = {3}, .strides = {2}, .pads = {1, 1}}, true, true};
  EXPECT_EQ(result(op, {Tensor::of<float>({1, 1, 4}, {3, 3, 3, 3})}), (Floats{2, 3, 1.5}));
}

TEST(MaxPool, VisitsOnlyTheInputUnderAHugeWindow) {
  constexpr int64_t kHuge = 1 << 29;
  const MaxPool op{{.kernel_shape = {kHuge, kHuge}, .pads = {kHuge - 1, kHuge - 2, 0, 0}}};
  EXPECT_EQ(result(op, {Tensor::of<float>({1, 1, 1, 2}, {-3, -2})}), Floats{-2});
}

TEST(MaxUnpool, RefusesAnIndexOutsideItsOutput) {
  const std::vector inputs = {random_tensor({1, 1, 1}, 1), Tensor::of<int64_t>({1, 1, 1}, {2})};
  EXPECT_TRUE(refuses([&] { evaluate(MaxUnpool{{.kernel_shape = {2}}}, inputs); }, {"index 2"}));
}

TEST(MatMul, BroadcastsBatchesAndDropsTheAxesOfVectors) {
  EXPECT_EQ(inferred(MatMul{}, {floats({batch(), 1, length(), 4}), floats({3, 4, 5})}),
            "[n,3,t,5]");
  EXPECT_EQ(inferred(MatMul{}, {floats({4}), floats({batch(), 4, 5})}), "[n,5]");
  EXPECT_TRUE(refused(MatMul{}, {floats({2, 3}), floats({4, 5})}, "inner dimensions"));
  EXPECT_TRUE(refused(Gemm{}, {floats({2, 3}), floats({3, 5}), floats({4})}, "the bias"));
}

TEST(MatMul, SumsNothingToZero) {
  EXPECT_EQ(result(MatMul{}, {random_tensor({2, 0}, 1), random_tensor({0, 1}, 1)}), (Floats{0, 0}));
}

TEST(MatMulInteger, TakesZeroPointsByRowAndByColumn) {
  const Tensor matrix = Tensor::of<uint8_t>({2, 2}, {1, 2, 3, 4});
  const Tensor zeros = Tensor::of<uint8_t>({2}, {1, 2});
  EXPECT_EQ(result(MatMulInteger{}, {matrix, matrix, zeros, zeros}), (Floats{2, 2, 4, 4}));
}

TEST(Einsum, InfersThroughEllipsesAndRefusesBadEquations) {
  const ValueInfo x = floats({batch(), 2, length(), 4});
  EXPECT_EQ(inferred(Einsum{"...qd,...kd->...qk"}, {x, x}), "[n,2,t,t]");
  EXPECT_EQ(inferred(Einsum{"ba"}, {floats({2, 3})}), "[3,2]");
  EXPECT_EQ(inferred(Einsum{"ij->j"}, {any_rank()}), "[?]");
  EXPECT_TRUE(refused(Einsum{"ij,jk"}, {x}, "2 terms"));
  EXPECT_TRUE(refused(Einsum{"ij"}, {x}, "does not fit"));
  EXPECT_TRUE(refused(Einsum{"abcd->ax"}, {x}, "no input has"));
  EXPECT_TRUE(refused(Einsum{"a..d"}, {x}, "only letters"));
}

TEST(Normalization, RefusesParametersThatDoNotFit) {
  const ValueInfo x = floats({batch(), 6, 5});
  const ValueInfo six = floats({6});
  EXPECT_TRUE(refused(Softmax{3}, {x}, "axis 3"));
  EXPECT_TRUE(refused(BatchNormalization{}, {x, six, six, six, floats({5})}, "[6]"));
  EXPECT_TRUE(refused(GroupNormalization{.num_groups = 4}, {x, six, six}, "4 groups"));
  EXPECT_TRUE(refused(LayerNormalization{}, {x, six}, "the scale"));
}

TEST(Softmax, CopesWithLargeValuesAndEmptyAxes) {
  EXPECT_EQ(result(Softmax{}, {Tensor::of<float>({2}, {1e30F, 1e30F})}), (Floats{0.5, 0.5}));
  EXPECT_EQ(result(Softmax{}, {random_tensor({2, 0}, 1)}), Floats{});
}

TEST(Resize, KeepsSymbolsThroughScalesAndSizes) {
  const ValueInfo x = floats({batch(), 3, 4, length()});
  EXPECT_EQ(inferred(Resize{}, {x, std::nullopt, float_list({1, 1, 2.5, 2})}), "[n,3,10,?]");
  const ValueInfo sizes{.type = {DType::kInt64, Dims{2}}, .elements = Dims{length(), 7}};
  EXPECT_EQ(inferred(Resize{.axes = {2, -1}}, {x, std::nullopt, float_list({}), sizes}),
            "[n,3,t,7]");
}

TEST(Resize, RefusesBadTargets) {
  const ValueInfo x = floats({2, 2});
  EXPECT_TRUE(refused(Resize{}, {x}, "scales or sizes"));
  EXPECT_TRUE(refused(Resize{}, {x, std::nullopt, float_list({2})}, "the scales"));
  EXPECT_TRUE(refused(Resize{}, {x, std::nullopt, float_list({1, -1})}, "positive"));
  EXPECT_TRUE(refused(Resize{}, {x, std::nullopt, float_list({1, 1e30F})}, "too large"));
  EXPECT_TRUE(refused(Resize{.mode = "area"}, {x, std::nullopt, float_list({1, 1})}, "'area'"));
}

TEST(Resize, KnowsTensorFlowsOldNearestMode) {
  const Resize op{.coordinate_transformation_mode = "tf_half_pixel_for_nn",
                  .nearest_mode = "floor"};
  EXPECT_EQ(
      result(op, {Tensor::of<float>({4}, {0, 1, 2, 3}), {}, {}, Tensor::of<int64_t>({1}, {2})}),
      (Floats{1, 3}));
}

TEST(Sampling, SurvivesWildCoordinates) {
  const Tensor x = random_tensor({1, 1, 2, 2}, 1);
  const Tensor grid = Tensor::of<float>({1, 1, 2, 2}, {1e30F, 0, std::nanf(""), 0});
  EXPECT_EQ(result(GridSample{}, {x, grid}), (Floats{0, 0}));
  const auto align = [&](float right, int64_t image) {
    evaluate(RoiAlign{},
             {x, Tensor::of<float>({1, 4}, {0, 0, right, 1}), Tensor::of<int64_t>({1}, {image})});
  };
  EXPECT_TRUE(refuses([&] { align(1e30F, 0); }, {"samples"}));
  EXPECT_TRUE(refuses([&] { align(1, 1); }, {"batch index 1"}));
}

TEST(NonMaxSuppression, ChoosesNothingFromNoBoxes) {
  const std::vector inputs = {random_tensor({1, 0, 4}, 1), random_tensor({1, 2, 0}, 1),
                              Tensor::scalar<int64_t>(5)};
  EXPECT_EQ(evaluate(NonMaxSuppression{}, inputs)[0].shape(), (Shape{0, 3}));
  EXPECT_TRUE(refused(NonMaxSuppression{}, {floats({1, 5, 4}), floats({1, 2, 6})}, "the scores"));
}

TEST(Recurrent, KeepsSymbolsAndChecksItsWeights) {
  const ValueInfo x = floats({length(), batch(), 5});
  EXPECT_EQ(inferred(LSTM{}, {x, floats({1, 12, 5}), floats({1, 12, 3})}), "[t,1,n,3]");
  EXPECT_TRUE(refused(GRU{}, {x, floats({1, 12, 5}), floats({1, 12, 3})}, "[1,9,5]"));
  EXPECT_TRUE(refused(RNN{{.activations = {"Sine"}}}, {x, any_rank(), any_rank()}, "'Sine'"));
}

TEST(Recurrent, RunsBackwardsFromEachSequencesOwnEnd) {
  const RNN op{{.activations = {"Relu"}, .direction = "reverse"}};
  const Tensor one = Tensor::of<float>({1, 1, 1}, {1});
  const auto run = [&](int32_t steps) {
    return result(
        op,
        {Tensor::of<float>({3, 1, 1}, {1, 2, 4}), one, one, {}, Tensor::of<int32_t>({1}, {steps})});
  };
  EXPECT_EQ(run(2), (Floats{3, 2, 0}));
  EXPECT_TRUE(refuses([&] { run(4); }, {"3 steps"}));
}

}  // namespace
}  // namespace octavo::ops
