// Imports If, Loop and Scan. An ONNX body (a subgraph) may read any name of the enclosing graph.
// Octavo's bodies read only their inputs, so each captured value becomes one more input.
#pragma once

#include "formats/onnx/file/model.h"
#include "formats/onnx/import/source.h"
#include "formats/onnx/rules/rules.h"

namespace octavo::onnx {

// The names that the node's bodies take from the scope around it.
Strings captured_names(const NodeDef& node);

bool has_bodies(std::string_view type);

// The call's inputs are the node's own, followed by the values of captured_names().
ValueIds convert_with_bodies(const NodeDef& node, Call& call, BodyCounts& counts);

}  // namespace octavo::onnx
