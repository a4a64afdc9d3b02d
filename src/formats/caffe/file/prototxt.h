// Parses a .prototxt (protobuf's text format) without a schema. Every fork of Caffe has its own
// layers, and a network must be readable even if they have to be cut off or belong to training.
#pragma once

#include <string_view>

#include "formats/common/text_fields.h"

namespace octavo::caffe {

TextFields parse_prototxt(std::string_view text);

}  // namespace octavo::caffe
