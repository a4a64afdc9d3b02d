// Class names in YAML, as Ultralytics writes them for a dataset and for a model.
#pragma once

#include <yaml-cpp/yaml.h>

#include "data/files/text_file.h"

namespace octavo {

// Reads a list of names, or a map from 0, 1, 2... to names. Python's repr() of either is valid YAML
// too. A line break within a name becomes a space.
Strings names_in_yaml(const YAML::Node& node);

}  // namespace octavo
