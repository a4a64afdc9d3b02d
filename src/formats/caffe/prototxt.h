#pragma once

#include <string_view>

#include "formats/common/text_fields.h"

namespace octavo::caffe {

// Parses protobuf's text format without a schema. Every fork of Caffe has layers of its own, and a
// network must be readable even where they have to be cut off or belong to training.
TextFields parse_prototxt(std::string_view text);

}  // namespace octavo::caffe
