#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

// Reads a TensorFlow Lite model. Its ports keep their names, types and layouts, and a quantized
// operator becomes the float one between DequantizeLinear and QuantizeLinear nodes.
Graph import_tflite(const std::string& path, const ImportOptions& options);

}  // namespace octavo
