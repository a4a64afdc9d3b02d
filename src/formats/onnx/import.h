// Imports an ONNX model. External weights are memory-mapped where their type and alignment allow.
#pragma once

#include <string>

#include "formats/common/import_options.h"
#include "ir/graph.h"

namespace octavo {

Graph import_onnx(const std::string& path, const ImportOptions& options = {});

}  // namespace octavo
