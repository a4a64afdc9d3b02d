// Float fallback: finds the few layers whose quantization ruins a model, by adaptive group testing
// with binary splitting. A margin is a model's distance in decibels from the accuracy limits of
// eval/comparison/limits.h. Below 0, the model has collapsed.
//
// Two layers may each ruin a model, so that putting either alone in float shows no gain. A group of
// layers is therefore tested by quantizing it alone. The worst group is halved until it is one
// layer, which falls back to float. That takes about 2 k log2(n) tests for k layers among n.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

namespace octavo::quant {

using LayerNames = std::set<std::string>;

struct FallbackLayer {
  std::string name;
  double share = 0;  // Of the model's multiplications, in percent.
};

struct FallbackProblem {
  std::vector<FallbackLayer> layers;  // The quantized layers, in the graph's order.

  // Each returns the margin with the given layers in float. `estimate` is cheap, and `measure` fits
  // the integer weights to samples, as for the final model.
  std::function<double(const LayerNames&)> estimate;
  std::function<double(const LayerNames&)> measure;

  double margin_db = 0;       // What `measure` gives with no layer in float.
  bool has_collapsed = true;  // If false, the model passes narrowly, and speed counts too.
};

inline constexpr const char* kFallbackReason =
    "quantizing it was measured to cost too much accuracy";

// Fallback is tried for a model with less margin than this.
inline constexpr double kPoorMarginDb = 5;

// Returns the layers to keep in float, the most sensitive first, and never all of them. It is empty
// unless they were measured to give a model that passes, and that is at least 3 dB better. If the
// model had not collapsed, they must gain a further 0.2 dB for each 1% of multiplications that they
// hold.
std::vector<std::string> choose_float_layers(const FallbackProblem& problem);

}  // namespace octavo::quant
