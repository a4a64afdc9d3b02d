// Imports a Caffe .prototxt in its test phase (inference). Unless the options name the weights,
// they are the .caffemodel of its stem, or else the only one beside it that has no .prototxt.
#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph import_caffe(const std::string& path, const ImportOptions& options);

}  // namespace octavo
