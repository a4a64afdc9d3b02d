// Converts a graph's ports (its inputs and outputs) to their public description, TensorInfo.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "octavo/tensor_info.h"

namespace octavo {

Dim to_dim(const Dimension& dimension);
Dims dims_from(const PartialShape& shape);
Dimension to_dimension(Dim dim);
TensorType declared_type(const TensorInfo& info);

std::vector<TensorInfo> describe_inputs(const Graph& graph);
std::vector<TensorInfo> describe_outputs(const Graph& graph);

// Like find_tensor(), but returns nothing instead of throwing.
std::optional<size_t> try_find_tensor(const std::vector<TensorInfo>& tensors,
                                      std::string_view name);

// Returns the layout as a Port stores it: in the short form ("NCHW") if it has one.
std::string layout_text(const Layout& layout);

// Returns the non-negative index of the named axis in a tensor of this rank.
int64_t axis_of(const Layout& layout, std::string_view name, int64_t rank);

// Returns the first `op` node that reads `start`, directly or through a chain of nodes for which
// `passes` is true. Returns null if there is none.
using NodeTest = bool (*)(const Graph&, const Node&);
const Node* find_reader(const Graph& graph, ValueId start, std::string_view op, NodeTest passes);

}  // namespace octavo
