// Imports every format but .oct, adding the metadata of read_model_info(), and exports ONNX. The
// runtime library has no importer or exporter: it links oct_only.cpp, whose functions throw.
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
