// Presents an ONNX graph to the shared import driver, import_graph().
#pragma once

#include "formats/common/source_graph.h"
#include "formats/onnx/file/model.h"

namespace octavo::onnx {

// How often each control-flow body of a model has been imported. bodies.cpp limits it.
using BodyCounts = std::map<const GraphDef*, int>;

// Both arguments must outlive the result.
SourceGraph source_of(const GraphDef& graph, BodyCounts& counts);

}  // namespace octavo::onnx
