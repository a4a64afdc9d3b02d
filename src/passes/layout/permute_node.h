// Moves a Transpose through one node: op(Transpose(u, perm)) = Transpose(op'(u), output_perm).
#pragma once

#include <map>
#include <optional>

#include "ir/graph.h"

namespace octavo::passes {

// Describes op'.
struct PermutedNode {
  Op op;
  Ints output_perm;                    // Applies to all outputs except scalars.
  std::map<size_t, Tensor> constants;  // New constant inputs, such as axes, by index.
  bool slower = false;                 // True if op' takes a softmax off the last axis.

  // If the node only adds or removes axes of 1, op' is a reshape to these dimensions, and not `op`.
  std::optional<Dims> reshaped;
};

// The number of a node's leading inputs that are data, as opposed to axes, sizes and the like.
size_t data_input_count(const Node& node);

// Returns nothing if no such op' is known, or a data input's rank is unknown or above `perm`'s.
std::optional<PermutedNode> permute_node(const Graph& graph, const Node& node, const Ints& perm);

}  // namespace octavo::passes
