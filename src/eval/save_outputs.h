// Writes a model's outputs in NumPy's file formats.
#pragma once

#include <string>
#include <vector>

#include "data/arrays/array.h"

namespace octavo {

// Writes an .npy if the path ends so, which needs exactly one output; else an .npz keyed by name.
void write_outputs(const std::string& path, const std::vector<NamedArray>& outputs);

}  // namespace octavo
