#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

// Reads a GraphDef, a checkpoint's .meta file or a SavedModel (its folder or its saved_model.pb),
// binary or text. ImportOptions::weights is the prefix of a checkpoint to take the variables from.
// Errors name any file but the one at `path`.
Graph import_tensorflow(const std::string& path, const ImportOptions& options);

}  // namespace octavo
