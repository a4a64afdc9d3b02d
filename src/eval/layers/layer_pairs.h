// Cutting two versions of a network into the same layers, at the values that both have.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace octavo {

// A layer ends in a float32 value, behind its quantizer if it has one.
struct LayerPair {
  ValueId value;  // In the model.
  ValueId reference;
  std::string value_name;  // Under which the model has recorded its gains.
  ValueId
      factors;  // A constant with more of them, if the model multiplies by one before quantizing.

  const Node* main = nullptr;           // The reference's node that does most of its work.
  Strings nodes;                        // All of the reference's nodes that it covers.
  Ints inputs;                          // The earlier layers that it reads.
  std::vector<const Node*> quantizers;  // The model's that lie in it, and in no earlier layer.
};

// In the order in which the model runs. Values are paired by their names, or failing that by place;
// if the two are one graph, each is paired with itself. Nothing is paired behind a sorting or a
// selection, where the least difference moves everything. The result points into the graphs.
std::vector<LayerPair> pair_layers(const Graph& model, const Graph& reference);

// The integers that a value is dequantized from with one scale, or else no value.
ValueId stored_form(const Graph& graph, ValueId real);

}  // namespace octavo
