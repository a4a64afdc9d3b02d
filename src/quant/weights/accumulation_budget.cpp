// If all layers' noise reaches the output alike, the output's noise grows by the mean of the
// layers' relative growth. So a layer may grow by the number of layers times its share of the time.

#include "quant/weights/accumulation_budget.h"

#include <algorithm>

#include "quant/weights/headroom.h"

namespace octavo {
namespace {

// The relative growth of the output's noise that saving all of the time would be worth. This is the
// marginal price. Most of the saving is far cheaper, and networks lose about half a decibel.
constexpr double kNoisePerTime = 6;

// This cap keeps one slow layer from taking much noise, in case it is a sensitive one.
constexpr double kMaxLagrangeWeight = 16;

// The time to write an output, and of a depthwise and a Winograd multiplication. The unit is a
// GEMM's multiplication at an accumulation depth of 1.
constexpr double kTimeOfOutput = 24;
constexpr double kTimeOfDepthwise = 4;
constexpr double kTimeOfWinograd = 0.5;

}  // namespace

std::vector<double> lagrange_weights(const std::vector<WeightedLayer>& layers,
                                     const std::vector<Shape>& shapes) {
  std::vector<double> lambdas;
  double total = 1;
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto products = static_cast<double>(layers[i].multiplications(shapes[i]));
    ConvGeometry geometry = integer_geometry(layers[i]);
    if (!layers[i].transposed) geometry.set_axes(layers[i].axes(shapes[i]));
    // Winograd multiplies in int16, so it gains nothing from a greater depth.
    const bool winograd = geometry.winograd_tile(/*has_int8_dot=*/false) > 0;
    const double each = winograd ? kTimeOfWinograd : geometry.is_depthwise() ? kTimeOfDepthwise : 1;
    total += products * (each + kTimeOfOutput / static_cast<double>(layers[i].depth()));
    lambdas.push_back(winograd ? 0 : products);
  }
  for (double& lambda : lambdas)
    lambda = std::min(kNoisePerTime * static_cast<double>(layers.size()) * lambda / total,
                      kMaxLagrangeWeight);
  return lambdas;
}

}  // namespace octavo
