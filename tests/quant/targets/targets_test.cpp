#include "quant/targets/target_profile.h"

#include "ops/nn/convolution.h"
#include "quant/recipe/words.h"
#include "quant/reconstructed.h"

namespace octavo::testing {
namespace {

using quant::parse_target;
using quant::Target;

TEST(Targets, HaveAWordOfTheirOwnAndAcceptTheirDefaultScheme) {
  for (const quant::TargetProfile* profile : quant::target_profiles()) {
    const Target target = parse_target(profile->word);
    EXPECT_EQ(&profile_of(target), profile);
    EXPECT_NO_THROW(quant::check_choices({profile->default_scheme, target}));
  }
  EXPECT_EQ(word_for(quant::Choices().target), "octavo");
}

Graph int8_conv(const Quantizer& q, bool integer_bias, bool relu) {
  Sketch s;
  const ValueId x = round_trip(s, s.input({1, 4, 2, 2}), q);
  const ValueId bias = integer_bias ? named(s, "bias", ops::DequantizeLinear{},
                                            {s.random({4}, -9, 9, DType::kInt32), s.scalar(0.5F)})
                                    : s.random({4});
  const ValueId weights =
      s(ops::DequantizeLinear{}, {s.random({4, 4, 1, 1}, -9, 9, DType::kInt8), s.scalar(0.1F)});
  const ValueId y = named(s, "conv", ops::Conv{}, {x, weights, bias});
  s.graph.add_output("y", relu ? round_trip(s, named(s, "relu", ops::Relu{}, {y}), q) : y);
  return s.graph;
}

TEST(Targets, NameTheNodeThatBreaksARule) {  // P9, P10
  const Quantizer symmetric{DType::kInt8, 0.1F, 0};
  const Quantizer unsigned_zero{DType::kUInt8, 0.1F, 0};
  const auto check = [](Graph graph, Target target) {
    return [=] { check_target(graph, target); };
  };
  const Target nvidia = parse_target("tensorrt");
  check_target(int8_conv(symmetric, false, true), nvidia);
  EXPECT_TRUE(refuses(check(int8_conv(symmetric, true, true), nvidia), {"'bias'", "float"}));
  EXPECT_TRUE(refuses(check(int8_conv(unsigned_zero, false, true), nvidia), {"not uint8"}));
  EXPECT_TRUE(refuses(check(int8_conv({DType::kInt8, 0.1F, -128}, false, true), nvidia),
                      {"QuantizeLinear", "zero points"}));

  const Target ort = parse_target("onnxruntime");
  check_target(int8_conv(unsigned_zero, true, true), ort);
  EXPECT_TRUE(refuses(check(int8_conv(unsigned_zero, true, false), ort), {"'conv'", "in float"}));
  EXPECT_TRUE(refuses(check(int8_conv(symmetric, true, true), ort), {"'conv'", "'relu'"}));
  EXPECT_TRUE(
      refuses(check(int8_conv({DType::kUInt8, 0, 0}, true, true), Target::kOctavo), {"positive"}));
}

}  // namespace
}  // namespace octavo::testing
