#include "quant/recipe/tuning.h"

#include <algorithm>

#include "quant/fitted_network.h"

namespace octavo::quant {
namespace {

// Every candidate of a search pays for these.
constexpr int64_t kRefittingSamples = 64;
constexpr int64_t kRefittingSamplesForLargeMaps = 24;

double unit_of(const TensorChoice& fitted) {
  return fitted.high > fitted.low ? double{fitted.high} - fitted.low : 1;
}

}  // namespace

Tuning tuning_between(const Choices& fitted, const Choices& tuned) {
  Tuning tuning;
  for (const auto& [name, before] : fitted.tensors) {
    const TensorChoice& after = tuned.tensors.at(name);
    if (after.pinned && after != before)
      tuning.tensors[name] = {after.low / unit_of(before), after.high / unit_of(before)};
  }
  for (const auto& [name, after] : tuned.layers) {
    const auto before = fitted.layers.find(name);
    if (after != (before == fitted.layers.end() ? LayerChoice() : before->second))
      tuning.layers[name] = after;
  }
  return tuning;
}

Choices with_tuning(Choices fitted, const Tuning& tuning) {
  for (const auto& [name, ends] : tuning.tensors) {
    // Fitting makes some tensors only for some samples.
    const auto found = fitted.tensors.find(name);
    if (found == fitted.tensors.end()) continue;
    TensorChoice& tensor = found->second;
    const double unit = unit_of(tensor);
    tensor = {static_cast<float>(ends.low * unit), static_cast<float>(ends.high * unit),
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

ReconstructionSet take_refitting_set(const FittedNetwork& network, Samples samples,
                                     const QuantizerOptions& options) {
  if (samples.count == 0) return {};
  samples.count = std::min(samples.count, kRefittingSamples);
  ThreadPool pool(options.threads);
  ReconstructionSet set = take_reconstruction_set(network.float_graph(), samples, options, pool);
  set.for_large_maps = kRefittingSamplesForLargeMaps;
  return set;
}

QuantizedGraph build_refitted(const FittedNetwork& network, const Choices& choices,
                              ReconstructionSet set, const QuantizerOptions& options) {
  return FittedNetwork(network, choices, std::move(set), options).build(choices);
}

QuantizedGraph build_tuned(const FittedNetwork& network, const Tuning& tuning,
                           const Samples& samples, const QuantizerOptions& options) {
  const Choices choices = with_tuning(network.choices(), tuning);
  if (!tuning.refit) return network.build(choices);
  return build_refitted(network, choices, take_refitting_set(network, samples, options), options);
}

}  // namespace octavo::quant
