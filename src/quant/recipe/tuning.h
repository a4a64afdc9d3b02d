// The tuner's changes, as a recipe stores them. They apply after equalization and reconstruction,
// as they did in the search, so the same samples give the very model that the tuner scored.
#pragma once

#include "quant/recipe/choices.h"

namespace octavo::quant {

struct Tuning {
  // In units of the untuned range's width, because equalization rescales a tensor by factors that
  // depend on the samples.
  struct RelativeRange {
    double low = 0;
    double high = 0;

    friend bool operator==(const RelativeRange&, const RelativeRange&) = default;
  };

  std::map<std::string, RelativeRange> tensors;
  std::map<std::string, LayerChoice> layers;  // They apply to INT8 layers, and keep `per_channel`.
  bool refit = false;  // Whether the layers are reconstructed again after these changes.

  bool empty() const { return !refit && tensors.empty() && layers.empty(); }
  friend bool operator==(const Tuning&, const Tuning&) = default;
};

// with_tuning(fitted, tuning_between(fitted, tuned)) gives `tuned`.
Tuning tuning_between(const Choices& fitted, const Choices& tuned);
Choices with_tuning(Choices fitted, const Tuning& tuning);

}  // namespace octavo::quant
