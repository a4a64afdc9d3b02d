// The rules that convert TFLite's operators, by family. To support one more, add it to a family's
// list, and its options to schema.fbs.
#pragma once

#include <map>
#include <string_view>

#include "formats/common/rules.h"
#include "formats/tflite/rules/call.h"

namespace octavo::tflite {

using Rule = Results (*)(Call& c);
using Rules = std::map<std::string_view, Rule>;  // By the operator's name.

Rules layer_rules();
Rules math_rules();
Rules array_rules();
Rules sequence_rules();
Rules detection_rules();

}  // namespace octavo::tflite
