// What a search may change in a network: each INT8 layer's choice, and each activation's range.
#pragma once

#include <string>
#include <vector>

#include "quant/network/reconstructed_network.h"
#include "quant/recipe/choices.h"

namespace octavo::tuning {

// Which integer weights a candidate is built with.
enum class Weights : uint8_t {
  kInitial,   // Fitted to the calibration samples, layer by layer, before the search.
  kRefitted,  // Fitted again for this candidate's choices. The slowest to build.
  kNearest,   // Rounded to nearest. Less accurate, but no layer corrects another's error.
};

struct SearchSpace {
  struct Layer {
    std::string name;
    size_t group = 0;          // The index of its input's group.
    float largest_weight = 0;  // The largest magnitude among its float weights.
    std::string input;         // The name of a value in the float graph, as is `output`.
    std::string output;        // After the activation function, if that is its only reader.
    RoundingErrors errors;  // What rounding its inputs and weights adds to its output's variance.
  };

  quant::Choices start;                 // It has an entry for each of the layers and tensors below.
  std::vector<Layer> layers;            // The layers that start in INT8, in the graph's order.
  std::vector<Strings> groups;          // Tensors that share a range.
  Weights weights = Weights::kInitial;  // The weights that go with `start`.

  const quant::TensorChoice& range(const quant::Choices& choices, size_t group) const {
    return choices.tensors.at(groups[group].front());
  }

  // Sets a group's range, widened to hold 0, and pins it so that later stages leave it alone.
  void set_range(quant::Choices& choices, size_t group, double low, double high) const;
};

SearchSpace search_space_of(const ReconstructedNetwork& network, quant::Choices start);

}  // namespace octavo::tuning
