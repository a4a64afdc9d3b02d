// Inlines the functions that an ONNX model defines for itself.
#pragma once

#include "formats/onnx/file/model.h"

namespace octavo::onnx {

// Returns the model's graph with each call replaced by the function's nodes, in bodies too. Throws
// if a function calls itself.
GraphDef inline_functions(const ModelDef& model);

// Throws if the model, with its functions inlined, would have too many nodes or nest too deeply, or
// if a function calls itself. It expands nothing, so it is fast.
void check_expanded_size(const ModelDef& model);

}  // namespace octavo::onnx
