// If all layers' noise reaches the output alike, the output's noise grows by the mean of the
// layers' relative growth. So a layer may grow by the number of layers times its share of the time.

#include "quant/weights/accumulation_budget.h"

#include <algorithm>

#include "quant/weights/headroom.h"

namespace octavo {
namespace {

// The growth of the output's noise that all of the time would be worth. This is the price of the
// last step taken; most of the saving is far cheaper, and networks lose about half a decibel.
constexpr double kNoisePerTime = 6;

// No layer is trusted to matter less than this.
constexpr double kMaxWorth = 16;

// Times, in multiplications at a span of 1.
constexpr double kTimeOfOutput = 24;
constexpr double kTimeOfDepthwise = 4;
constexpr double kTimeOfWinograd = 0.5;

// The engine's Winograd step needs no more than a span of 1.
bool suits_winograd(const WeightedLayer& layer, const Shape& input) {
  return !layer.transposed && layer.groups == 1 && std::min(layer.inputs, layer.outputs) >= 16 &&
         layer.kernel == Ints{3, 3} &&
         std::ranges::all_of(layer.axes(input), [](const ops::WindowAxis& axis) {
           return axis.stride == 1 && axis.dilation == 1 && axis.output >= 13;
         });
}

}  // namespace

std::vector<double> lagrange_weights(const std::vector<WeightedLayer>& layers,
                                     const std::vector<Shape>& shapes) {
  std::vector<double> worths;
  double total = 1;
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto products = static_cast<double>(layers[i].multiplications(shapes[i]));
    const bool winograd = suits_winograd(layers[i], shapes[i]);
    const double each = winograd                       ? kTimeOfWinograd
                        : longest_span(layers[i]) == 0 ? kTimeOfDepthwise
                                                       : 1;
    total += products * (each + kTimeOfOutput / static_cast<double>(layers[i].depth()));
    worths.push_back(winograd ? 0 : products);
  }
  for (double& worth : worths)
    worth = std::min(kNoisePerTime * static_cast<double>(layers.size()) * worth / total, kMaxWorth);
  return worths;
}

}  // namespace octavo
