#pragma once

#include "formats/common/source_graph.h"
#include "formats/onnx/model.h"

namespace octavo::onnx {

// How often each body of a model has been imported.
using BodyCounts = std::map<const GraphDef*, int>;

// Describes a graph to import_graph(). Both arguments must outlive the result.
SourceGraph source_of(const GraphDef& graph, BodyCounts& counts);

}  // namespace octavo::onnx
