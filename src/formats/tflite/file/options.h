// Reads an operator's options as Attributes, which report any option that its rule leaves unread.
#pragma once

#include "formats/common/attributes.h"
#include "formats/tflite/file/model.h"

namespace octavo::tflite {

// The options of a builtin operator have their names and defaults from schema.fbs. A field that the
// schema lacks becomes an attribute that no rule can read, so the operator is refused.
Attributes read_options(const Model& model, const Operator& op);

}  // namespace octavo::tflite
