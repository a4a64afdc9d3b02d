// Describes a model's inputs and outputs (its ports) for `octavo inspect` and `octavo compile`: the
// type, shape, layout and quantization of each, and the stored preprocessing of images.
#pragma once

#include <string>

#include "octavo/model.h"
#include "render/json.h"

namespace octavo::cli {

std::string describe_ports(const Model& model);
Json inputs_json(const Model& model);
Json outputs_json(const Model& model);

}  // namespace octavo::cli
