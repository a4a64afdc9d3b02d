// Float fallback: finds the few layers whose quantization spoils a model, by adaptive group
// testing.
//
// Two layers may each ruin a model, so that mending either alone shows no gain. A group of layers
// is therefore tested by quantizing it alone. The worst group is halved until it is one layer,
// which falls back to float. That takes about 2 k log2(n) tests for k layers among n.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

namespace octavo::tuning {

using LayerNames = std::set<std::string>;

struct FallbackLayer {
  std::string name;
  double share = 0;  // Of the multiplications, in percent.
};

struct FallbackProblem {
  std::vector<FallbackLayer> layers;  // The integer ones, in the graph's order.

  // Each gives the margin in decibels from the limit of collapse, with these layers in float. The
  // first is cheap, and the second fits the weights as the real model's will be.
  std::function<double(const LayerNames&)> estimate;
  std::function<double(const LayerNames&)> measure;

  double margin_db = 0;       // What `measure` gives for no layers.
  bool has_collapsed = true;  // Else it passes narrowly, and speed counts too.
};

inline constexpr const char* kFallbackReason =
    "quantizing it was measured to cost too much accuracy";

// A model with less margin than this is worth mending.
inline constexpr double kPoorMarginDb = 5;

// The layers to keep in float, the most harmful first, and never all of them. Empty unless they
// were measured to give a model that passes, and that is at least 3 dB better.
std::vector<std::string> choose_float_layers(const FallbackProblem& problem);

}  // namespace octavo::tuning
