// Imports OpenVINO IR 10 or 11. `path` is the .xml; the .bin has the same stem, unless the options
// name the weights. Tensors of fp16 and bfloat16 become float32.
#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph import_openvino(const std::string& path, const ImportOptions& options);

}  // namespace octavo
