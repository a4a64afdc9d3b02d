// Reads the formats of other tools, with what read_model_info() finds, and writes ONNX. The runtime
// library links oct_only.cpp, in which both functions throw, so it has no importer or exporter.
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
ImportedGraph import_foreign(const DetectedModel& detected, const ImportOptions& options);

void export_foreign(const Graph& graph, const std::string& path);

}  // namespace octavo
