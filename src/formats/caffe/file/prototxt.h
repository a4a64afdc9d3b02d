// Parses a .prototxt (protobuf's text format) without a schema. Forks of Caffe add their own
// layers, and a network with unknown ones must still parse: they may be cut off, or serve only
// training.
#pragma once

#include <string_view>

#include "formats/common/text_fields.h"

namespace octavo::caffe {

TextFields parse_prototxt(std::string_view text);

}  // namespace octavo::caffe
