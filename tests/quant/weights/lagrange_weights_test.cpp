#include "quant/weights/reconstruct_weights.h"

#include <gtest/gtest.h>

#include "ops/nn/convolution.h"
#include "support/sketch.h"

namespace octavo::testing {
namespace {

// On AVX2 the engine uses Winograd wherever the map fills enough of its tiles of 4 x 4.
TEST(AccumulationBudget, AllowsNoNoiseWhereTheEngineUsesWinograd) {
  for (const auto& [height, width, winograd] :
       {std::tuple(8, 32, true), {12, 12, true}, {2, 32, false}, {7, 7, false}}) {
    Sketch s;
    const ValueId x = s.input({1, 16, height, width});
    s.graph.add_output("y",
                       s(ops::Conv{{.auto_pad = "SAME_UPPER"}}, {x, s.random({16, 16, 3, 3})}));
    const double weight =
        lagrange_weights(survey_layers(s.graph).layers, {{1, height, width, 16}}).at(0);
    EXPECT_EQ(weight == 0, winograd) << height << " x " << width;
  }
}

}  // namespace
}  // namespace octavo::testing
