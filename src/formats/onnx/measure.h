#pragma once

#include "formats/onnx/model.h"

namespace octavo::onnx {

// Throws if the model, with its functions inlined, would have too many nodes or nest too deeply, or
// if a function calls itself. It expands nothing, so that takes no time to speak of.
void check_expanded_size(const ModelDef& model);

}  // namespace octavo::onnx
