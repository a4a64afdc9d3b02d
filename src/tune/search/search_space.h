// What a search may change in a network.
#pragma once

#include <string>
#include <vector>

#include "quant/fitted_network.h"
#include "quant/recipe/choices.h"

namespace octavo::tuning {

enum class Weights : uint8_t {
  kFirst,     // As they were fitted before the search.
  kRefitted,  // Fitted again, for the very choices.
  kApart,     // Each layer rounded by itself. Less accurate, but their errors are their own.
};

struct SearchSpace {
  struct Layer {
    std::string name;
    size_t group = 0;  // That of its input.
    float largest_weight = 0;
    std::string input;   // Values of the float graph.
    std::string output;  // After the activation, if one follows.
    RoundingErrors errors;
  };

  quant::Choices start;               // It has an entry for each of the layers and tensors below.
  std::vector<Layer> layers;          // Those that start in INT8, in the graph's order.
  std::vector<Strings> groups;        // Tensors that share a range.
  Weights weights = Weights::kFirst;  // Those of the start.

  const quant::TensorChoice& range(const quant::Choices& choices, size_t group) const {
    return choices.tensors.at(groups[group].front());
  }

  // Widens the range to hold 0, and pins it.
  void set_range(quant::Choices& choices, size_t group, double low, double high) const;
};

SearchSpace search_space_of(const FittedNetwork& network, quant::Choices start);

}  // namespace octavo::tuning
