// Chooses the opset of an export, and gives each node the inputs and attributes of that opset.
#pragma once

#include "formats/onnx/file/model.h"
#include "ir/graph.h"

namespace octavo::onnx {

// The lowest opset, from 17 up, that can express every node, in bodies too.
int64_t lowest_opset(const Graph& graph);

// A node's inputs and attributes as ONNX wants them, without its names and bodies.
struct NodeForm {
  ValueIds inputs;
  AttributeDefs attributes;
  Ints appended_input;  // Unless empty, the elements of one more input, a constant.
};

// Throws if the operator is neither one of ONNX's nor a custom one.
NodeForm form_of(const Graph& graph, const Node& node, int64_t opset);

}  // namespace octavo::onnx
