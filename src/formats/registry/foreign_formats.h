// Reads the formats of other tools, and writes ONNX. The runtime library links oct_only.cpp
// instead, in which both functions throw, so that it needs no importer or exporter.
#pragma once

#include <string>

#include "formats/common/detect/detect.h"
#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

struct ImportedGraph {
  Graph graph;
  std::string format;  // As Model::format() gives it.
};
ImportedGraph import_foreign(const DetectedModel& detected, const ImportOptions& options);

void export_foreign(const Graph& graph, const std::string& path);

}  // namespace octavo
