// Between the graph's ports and their public descriptions.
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

std::vector<TensorInfo> describe_inputs(const Graph& graph);
std::vector<TensorInfo> describe_outputs(const Graph& graph);

// As find_tensor(), but it gives nothing where that throws.
std::optional<size_t> try_find_tensor(const std::vector<TensorInfo>& tensors,
                                      std::string_view name);

// As a Port stores it: in the short form where there is one.
std::string layout_text(const Layout& layout);

// The axis of this name in a tensor of this rank, counted from the start.
int64_t axis_of(const Layout& layout, std::string_view name, int64_t rank);

// The first `op` node that reads `start`, directly or through nodes that `passes` accepts.
using NodeTest = bool (*)(const Graph&, const Node&);
const Node* find_reader(const Graph& graph, ValueId start, std::string_view op, NodeTest passes);

}  // namespace octavo
