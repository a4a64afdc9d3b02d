#include "quant/recipe/choices.h"

namespace octavo::quant {
namespace {

double width_of(const TensorChoice& untuned) {
  return untuned.high > untuned.low ? double{untuned.high} - untuned.low : 1;
}

}  // namespace

Tuning tuning_between(const Choices& untuned, const Choices& tuned) {
  Tuning tuning;
  for (const auto& [name, before] : untuned.tensors) {
    const TensorChoice& after = tuned.tensors.at(name);
    if (after.pinned && after != before)
      tuning.tensors[name] = {after.low / width_of(before), after.high / width_of(before)};
  }
  for (const auto& [name, after] : tuned.layers) {
    if (after != untuned.layer(name)) tuning.layers[name] = after;
  }
  return tuning;
}

Choices with_tuning(Choices untuned, const Tuning& tuning) {
  for (const auto& [name, range] : tuning.tensors) {
    // Whether equalization adds a tensor depends on the samples.
    const auto found = untuned.tensors.find(name);
    if (found == untuned.tensors.end()) continue;
    TensorChoice& tensor = found->second;
    const double width = width_of(tensor);
    tensor = {static_cast<float>(range.low * width), static_cast<float>(range.high * width),
              tensor.bits,
              /*pinned=*/true};
  }
  for (auto [name, choice] : tuning.layers) {
    LayerChoice& layer = untuned.layers[name];
    choice.per_channel = layer.per_channel;
    if (layer.precision == Precision::kInt8) layer = choice;
  }
  return untuned;
}

}  // namespace octavo::quant
