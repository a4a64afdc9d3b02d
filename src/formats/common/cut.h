// Cuts a sub-network out of a finished graph, such as that of an .oct file. The inputs, outputs and
// shapes of `options` mean what they do to an importer. The metadata is kept, and so are the
// layouts of the inputs and outputs that remain.
#pragma once

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph cut_graph(const Graph& graph, const ImportOptions& options);

}  // namespace octavo
