// The version of the library that is loaded.
#pragma once

#include <string_view>

#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

// Such as "0.1.0".
std::string_view version();

}  // namespace octavo
