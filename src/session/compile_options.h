// Checking CompileOptions, and filling in their defaults.
#pragma once

#include <string_view>

#include "octavo/inference.h"
#include "runtime/program.h"

namespace octavo {

// `otherwise` in place of 0. Throws for a number that no pool can have.
int resolved_threads(int threads, int otherwise);

}  // namespace octavo
