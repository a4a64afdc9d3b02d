#pragma once

#include <string>
#include <vector>

#include "data/arrays/array.h"

namespace octavo {

// Writes a model's outputs as an .npz, or the only one as an .npy, by the suffix.
void write_outputs(const std::string& path, const std::vector<NamedArray>& outputs);

}  // namespace octavo
