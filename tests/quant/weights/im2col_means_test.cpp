#include "quant/weights/im2col_means.h"

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "interp/interpreter.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/movement.h"
#include "support/checks.h"
#include "support/sketch.h"

namespace octavo::testing {
namespace {

TEST(Im2colMeans, GiveTheMeanOutputOfAnyConvolution) {
  const ops::Window window{.strides = {2, 3}, .pads = {1, 2, 0, 1}, .dilations = {2, 1}};
  for (const Op& op : std::vector<Op>{ops::Conv{window, 2}, ops::ConvTranspose{window, 2}}) {
    Sketch s;
    s.graph.add_output("y", s(op, {s.input({1, 4, 9, 8}), s.random({4, 2, 3, 4})}));
    const Tensor x = random_tensor({1, 4, 9, 8}, 5, 0, 1);
    const WeightedLayer layer = survey_layers(s.graph).layers.at(0);
    const std::vector<double> means =
        Im2colMeans(layer, transposed(x, to_channels_last(4))).means();
    const Floats matrix = to_floats(layer.to_matrix(*s.graph.constant(layer.weights())));
    const Floats expected =
        to_floats(evaluate(ops::GlobalAveragePool{}, interpret(s.graph, {x}))[0]);
    for (int64_t c = 0; c < 4; ++c) {
      double mean = 0;
      for (int64_t k = 0; k < layer.depth(); ++k)
        mean += matrix[layer.channel_offset(c) + k] * means[c / 2 * layer.depth() + k];
      EXPECT_NEAR(mean, expected[c], 1e-5) << op.name();
    }
  }
}

}  // namespace
}  // namespace octavo::testing
