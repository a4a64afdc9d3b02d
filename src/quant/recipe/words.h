// Converts the quantizer's enumerations to and from the words that options and recipes use.
#pragma once

#include <string_view>

#include "quant/calibration/ranges.h"
#include "quant/recipe/choices.h"

namespace octavo::quant {

std::string_view word_for(Scheme scheme);
std::string_view word_for(Target target);
std::string_view word_for(Precision precision);
std::string_view word_for(RangeMethod method);

// Case does not matter, and _ may stand for -. An unknown word throws, listing the known ones.
Scheme parse_scheme(std::string_view word);
Target parse_target(std::string_view word);
Precision parse_precision(std::string_view word);
RangeMethod parse_method(std::string_view word);

}  // namespace octavo::quant
