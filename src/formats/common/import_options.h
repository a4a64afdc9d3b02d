// The options that every importer takes.
#pragma once

#include <map>
#include <string>

#include "ir/op.h"
#include "ir/type.h"
#include "octavo/progress.h"

namespace octavo {

struct ImportOptions {
  // The weights of a Caffe, TensorFlow or OpenVINO model. Empty: look beside the model.
  std::string weights;

  // Replaces a Caffe model's missing weights by seeded random ones, so that it can be timed.
  bool random_weights = false;

  // The "cut": where a sub-network starts and ends, by tensor or node name. Empty: the model's own.
  Strings inputs;
  Strings outputs;

  // Dimensions in place of those that the inputs declare. The name "" stands for the only input.
  std::map<std::string, Dims> shapes;

  Observer observer;  // Receives the warnings.
};

}  // namespace octavo
