// Imports a TensorFlow GraphDef, a checkpoint's .meta file or a SavedModel's saved_model.pb, binary
// or text. ImportOptions::weights is the prefix of a checkpoint to use in place of the model's own.
// Errors about a checkpoint name its files, but errors about the graph do not name `path`: the
// caller adds that.
#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph import_tensorflow(const std::string& path, const ImportOptions& options);

}  // namespace octavo
