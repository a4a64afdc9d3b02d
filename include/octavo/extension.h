// Loading custom operators.
#pragma once

#include <string>

#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

// Loads a shared library of custom operators, as c_extension.h describes it, for the ONNX and .oct
// models that are read from then on. This runs the library's code. Nothing else ever loads one: a
// model names its operators, never a library. Loading the same file again does nothing.
void load_extension(const std::string& path);

}  // namespace octavo
