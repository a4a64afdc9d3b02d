// How each operator works on permuted tensors.
#pragma once

#include <map>
#include <optional>

#include "ir/graph.h"

namespace octavo::passes {

// For a node whose data are Transpose(u, perm): the node to run on each u instead.
struct PermutedNode {
  Op op;
  Ints output_perm;  // Transposes its outputs, scalars aside, into the original's.
  std::map<size_t, Tensor> constants;  // Inputs to replace.
  bool slower = false;                 // It no longer works along the last axis.

  // Set, instead of `op`, where the node only adds or removes axes of 1.
  std::optional<Dims> reshaped;
};

// How many of a node's first inputs are data, which it would take permuted.
size_t data_input_count(const Node& node);

// Nothing if the node cannot work so. `perm` has the rank of the node's widest data.
std::optional<PermutedNode> permute_node(const Graph& graph, const Node& node, const Ints& perm);

}  // namespace octavo::passes
