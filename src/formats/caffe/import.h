// Imports a Caffe network in its test phase. `path` is the .prototxt. Unless the options name the
// weights, they are the .caffemodel of the same stem, or else the only unpaired one in its folder.
#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph import_caffe(const std::string& path, const ImportOptions& options);

}  // namespace octavo
