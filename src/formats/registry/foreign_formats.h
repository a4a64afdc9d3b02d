// Reads and writes the formats of other tools, by calling the importer or exporter of each. The
// runtime library links oct_only.cpp instead, so that it needs none of their libraries.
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
