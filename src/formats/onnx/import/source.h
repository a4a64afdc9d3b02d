// Presents an ONNX graph to the shared import driver, import_graph().
#pragma once

#include "formats/common/source_graph.h"
#include "formats/onnx/file/model.h"
#include "formats/onnx/rules/rules.h"

namespace octavo::onnx {

// How often each control-flow body of a model has been imported. bodies.cpp limits it.
using BodyCounts = std::map<const GraphDef*, int>;

// Both arguments must outlive the result.
SourceGraph source_of(const GraphDef& graph, BodyCounts& counts);

// If, Loop and Scan have bodies (subgraphs), which in ONNX may read any name of the enclosing
// graph. Octavo's bodies read only their inputs, so each name returned here becomes one more input,
// unless it is a constant, which is copied in.
Strings captured_names(const NodeDef& node);

bool has_bodies(std::string_view type);

// The call's inputs are the node's own, followed by the values of captured_names().
ValueIds convert_with_bodies(const NodeDef& node, Call& call, BodyCounts& counts);

}  // namespace octavo::onnx
