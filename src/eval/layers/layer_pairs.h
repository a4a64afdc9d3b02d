// Cuts a model and its reference into corresponding layers, at the values that both graphs have.
// Here a layer is the nodes between such values, whether or not they have weights.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace octavo {

// One layer in both graphs. It ends in a float32 value, after its DequantizeLinear if it has one.
struct LayerPair {
  ValueId value;           // The layer's output in the model.
  ValueId reference;       // Its output in the reference.
  std::string value_name;  // Its name in the model, by which its equalization scales are recorded.
  ValueId factors;         // The constant of any Mul that scales its channels before the quantizer.

  const Node* main = nullptr;           // The reference's node that does most of its work.
  Strings nodes;                        // All of the reference's nodes that it covers.
  Ints inputs;                          // The indices of the earlier layers that it reads.
  std::vector<const Node*> quantizers;  // Its QuantizeLinear nodes that no earlier layer has.
};

// Returns the layers in execution order; they point into the graphs. Values are paired by name, and
// also by position if hardly any names match. A graph may be paired with itself. Nothing is paired
// after a sort or a selection, such as TopK, where the smallest difference moves everything.
std::vector<LayerPair> pair_layers(const Graph& model, const Graph& reference);

// If `real` is the output of a per-tensor DequantizeLinear with constant parameters and at most 16
// bits, returns that node's integer input; or else no value.
ValueId quantized_form(const Graph& graph, ValueId real);

}  // namespace octavo
