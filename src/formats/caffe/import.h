// Imports a Caffe network in its test phase. `path` is the .prototxt; the .caffemodel is found
// beside it, unless the options name the weights.
#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph import_caffe(const std::string& path, const ImportOptions& options);

}  // namespace octavo
