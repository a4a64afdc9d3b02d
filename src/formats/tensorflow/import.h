// Imports a TensorFlow GraphDef, a checkpoint's .meta file or a SavedModel's saved_model.pb, binary
// or text. ImportOptions::weights is the prefix of the variables' checkpoint, if not the model's
// own. Errors name the checkpoint's files. They name `path` only if that file cannot be read, so
// the caller adds it to the others.
#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph import_tensorflow(const std::string& path, const ImportOptions& options);

}  // namespace octavo
