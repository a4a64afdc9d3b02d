// Imports a TensorFlow Lite model. Its inputs and outputs keep their names, types and layouts, and
// a quantized operator becomes the float one between DequantizeLinear and QuantizeLinear nodes.
#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph import_tflite(const std::string& path, const ImportOptions& options);

}  // namespace octavo
