#include "tune/evaluator/noise.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/shape.h"

namespace octavo::tuning {
namespace {

TEST(NoiseMeter, ComparesProbabilitiesAsLogits) {
  const auto softmax = [](float logit) {
    return std::vector{
        Tensor::of({1, 2}, Floats{1 / (1 + std::exp(logit)), 1 / (1 + std::exp(-logit))})};
  };
  const NoiseMeter noise({softmax(2)});
  EXPECT_NEAR(noise(softmax(0.2F), softmax(0)), 0.01, 1e-4);
  EXPECT_NEAR(noise(softmax(12.2F), softmax(12)), 0.01, 1e-4);
  EXPECT_EQ(noise({Tensor(DType::kFloat32, {3})}, softmax(0)), 1);
}

}  // namespace
}  // namespace octavo::tuning
