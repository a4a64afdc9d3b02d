// Imports every format but .oct, and exports ONNX. The runtime library has no importer or exporter:
// it links oct_only.cpp, whose functions throw.
#pragma once

#include <string>

#include "formats/common/detect/detect.h"
#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

struct ImportedGraph {
  Graph graph;
  std::string format;  // As ModelSummary::format gives it.
};

// Runs the importer for the detected format. It then adds to the graph's metadata what the model or
// the configuration files beside it state, such as class names and preprocessing (model_info.h).
// The preprocessing is left out if `options` cuts the model at other inputs. An ONNX file that
// Octavo wrote keeps only the preprocessing that it states itself.
ImportedGraph import_foreign(const DetectedModel& detected, const ImportOptions& options);

// Writes the graph as an ONNX file.
void export_foreign(const Graph& graph, const std::string& path);

}  // namespace octavo
