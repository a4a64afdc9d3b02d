// Class names in YAML, as Ultralytics writes them for a dataset and for a model.
#pragma once

#include <yaml-cpp/yaml.h>

#include "data/text_file.h"

namespace octavo {

// From a list, or a map from 0, 1, 2 and so on. Python writes its lists and dictionaries of strings
// in what is also YAML's flow style. No name has a line break.
Strings names_in_yaml(const YAML::Node& node);

}  // namespace octavo
