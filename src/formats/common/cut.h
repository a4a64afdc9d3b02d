#pragma once

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

// Applies the inputs, outputs and shapes of `options` to a finished graph, just as an importer does
// to a file. The metadata stays, and so do the layouts of the ports that remain.
Graph cut_graph(const Graph& graph, const ImportOptions& options);

}  // namespace octavo
