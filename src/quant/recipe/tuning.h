// What the tuner changed. It works on a network that has been fitted, so its changes come after the
// fitting too: the same samples then give the very model that it scored.
#pragma once

#include <map>
#include <string>

#include "quant/quantize_graph.h"
#include "quant/recipe/choices.h"

namespace octavo {
class FittedNetwork;
struct ReconstructionSet;
}  // namespace octavo

namespace octavo::quant {

struct Tuning {
  // In units of the fitted range's width, since fitting rescales tensors by what the samples show.
  struct RelativeRange {
    double low = 0;
    double high = 0;

    friend bool operator==(const RelativeRange&, const RelativeRange&) = default;
  };

  std::map<std::string, RelativeRange> tensors;
  std::map<std::string, LayerChoice> layers;  // They apply to INT8 layers, and keep `per_channel`.
  bool refit = false;  // Whether the weights are fitted again, to these changes.

  bool empty() const { return !refit && tensors.empty() && layers.empty(); }
  friend bool operator==(const Tuning&, const Tuning&) = default;
};

// Each is the other's inverse.
Tuning tuning_between(const Choices& fitted, const Choices& tuned);
Choices with_tuning(Choices fitted, const Tuning& tuning);

// A fitted layer makes up for the errors of those before it, so taking one's error away would
// spoil the rest. This fits them all again, on some of the samples.
ReconstructionSet take_refitting_set(const FittedNetwork& network, Samples samples,
                                     const QuantizerOptions& options);
QuantizedGraph build_refitted(const FittedNetwork& network, const Choices& choices,
                              ReconstructionSet set, const QuantizerOptions& options);

QuantizedGraph build_tuned(const FittedNetwork& network, const Tuning& tuning,
                           const Samples& samples, const QuantizerOptions& options);

}  // namespace octavo::quant
