#include "quant/recipe/tuning.h"

namespace octavo::quant {
namespace {

double width_of(const TensorChoice& fitted) {
  return fitted.high > fitted.low ? double{fitted.high} - fitted.low : 1;
}

}  // namespace

Tuning tuning_between(const Choices& fitted, const Choices& tuned) {
  Tuning tuning;
  for (const auto& [name, before] : fitted.tensors) {
    const TensorChoice& after = tuned.tensors.at(name);
    if (after.pinned && after != before)
      tuning.tensors[name] = {after.low / width_of(before), after.high / width_of(before)};
  }
  for (const auto& [name, after] : tuned.layers) {
    const auto before = fitted.layers.find(name);
    if (after != (before == fitted.layers.end() ? LayerChoice() : before->second))
      tuning.layers[name] = after;
  }
  return tuning;
}

Choices with_tuning(Choices fitted, const Tuning& tuning) {
  for (const auto& [name, range] : tuning.tensors) {
    // Whether equalization adds a tensor depends on the samples.
    const auto found = fitted.tensors.find(name);
    if (found == fitted.tensors.end()) continue;
    TensorChoice& tensor = found->second;
    const double width = width_of(tensor);
    tensor = {static_cast<float>(range.low * width), static_cast<float>(range.high * width),
              tensor.bits,
              /*pinned=*/true};
  }
  for (auto [name, choice] : tuning.layers) {
    LayerChoice& layer = fitted.layers[name];
    choice.per_channel = layer.per_channel;
    if (layer.precision == Precision::kInt8) layer = choice;
  }
  return fitted;
}

}  // namespace octavo::quant
