#include "quant/weights/im2col.h"

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "interp/interpreter.h"
#include "ops/nn/convolution.h"
#include "ops/tensor/movement.h"
#include "support/checks.h"
#include "support/sketch.h"

namespace octavo::testing {
namespace {

// The weights times a row must give the interpreter's output at the row's pixel. The float input is
// the integer one plus whole quarter steps, so that the input errors are exact.
TEST(Im2colRows, GiveTheOutputsOfPlainGroupedAndDepthwiseConvolutions) {
  constexpr int64_t kChannels = 18;
  constexpr int64_t kRows = 23;
  constexpr int64_t kZeroPoint = 7;
  const Shape shape = {1, kChannels, 13, 11};
  const Tensor integers = random_tensor(shape, 1, 0, 20, DType::kUInt8);
  std::vector<double> rounded = to_doubles(integers);
  for (double& value : rounded) value -= kZeroPoint;
  std::vector<double> exact = to_doubles(random_tensor(shape, 2, 0, 8, DType::kUInt8));
  for (size_t i = 0; i < exact.size(); ++i) exact[i] = rounded[i] + (exact[i] - 4) / 4;
  const Tensor floats = from_doubles(DType::kFloat32, shape, exact);
  const Ints last = to_channels_last(4);
  const LayerInputs inputs{
      {transposed(integers, last)}, {transposed(floats, last)}, {DType::kUInt8, 1, kZeroPoint}, 1};
  ThreadPool pool(2);
  for (const int64_t groups : {int64_t{1}, int64_t{3}, kChannels}) {
    Sketch s;
    const ops::Window window{.strides = {2, 1}, .pads = {1, 2, 2, 1}, .dilations = {1, 2}};
    s.graph.add_output(
        "y", s(ops::Conv{window, groups},
               {s.input({1, kChannels, 13, 11}), s.random({groups, kChannels / groups, 3, 3})}));
    const WeightedLayer layer = survey_layers(s.graph).layers.at(0);
    const Floats weights = to_floats(layer.to_matrix(*s.graph.constant(layer.weights())));
    const Floats of_integers =
        to_floats(interpret(s.graph, {from_doubles(DType::kFloat32, shape, rounded)})[0]);
    const Floats of_floats = to_floats(interpret(s.graph, {floats})[0]);
    const Im2colRows rows = sample_im2col_rows(layer, inputs, kRows, pool);
    ASSERT_EQ(rows.rows(), kRows);
    const int64_t pixels = std::ssize(of_floats) / groups;
    PixelWalk walk(pixels, 0);
    for (int64_t row = 0; row < kRows; ++row) {
      const int64_t pixel = walk.next();
      for (int64_t group = 0; group < groups; ++group) {
        const auto output = [&](const Tensor& matrix, double zero) {
          double sum = 0;
          for (int64_t k = 0; k < layer.depth(); ++k)
            sum += weights[group * layer.depth() + k] *
                   (matrix.values<uint8_t>()[rows.offset(group, row) + k] - zero);
          return sum;
        };
        const double found = output(rows.inputs, kZeroPoint);
        // The interpreter's outputs are floats of up to a few hundred.
        ASSERT_NEAR(found, of_integers[group * pixels + pixel], 1e-3) << groups;
        ASSERT_NEAR(found + output(rows.input_errors, 128) / 4, of_floats[group * pixels + pixel],
                    1e-3)
            << groups;
      }
    }
  }
}

}  // namespace
}  // namespace octavo::testing
