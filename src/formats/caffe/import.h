// Imports a Caffe .prototxt in its test phase (inference). The weights are options.weights, or else
// the .caffemodel of the same stem, or else the only .caffemodel in the folder that has no
// .prototxt of its own stem.
#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph import_caffe(const std::string& path, const ImportOptions& options);

}  // namespace octavo
