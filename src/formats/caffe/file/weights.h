// Supplies the weights ("blobs") of a Caffe network's layers, from its .caffemodel or at random.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/common/filled_bytes.h"
#include "formats/common/import_options.h"
#include "formats/common/text_fields.h"

namespace octavo::caffe {

// How to draw a missing array at random, so that activations neither vanish nor explode. All are
// uniform: kWeights within sqrt(6 / fan-in) of 0, the others within 0.1 of 0 or of 1.
enum class Filler { kWeights, kNearZero, kNearOne };

class Weights {
 public:
  // The file is options.weights, or else is looked for beside `network_path`, the .prototxt. It is
  // read when a layer first needs it. `filled` counts the memory of random arrays.
  Weights(std::string network_path, const ImportOptions& options, FilledBytes& filled);

  // Returns array `index` of a layer, as float32 of this shape. The size of one unknown dimension
  // is taken from the file. `layer` is the layer's text, which may hold the arrays itself. A
  // missing array throws, unless options.random_weights is set: then `filler` draws it.
  Tensor get(TextFields& layer, size_t index, const Dims& dims, Filler filler);

  // Throws if the .caffemodel has more arrays for the layer than get() was asked for.
  void expect_all_taken(TextFields& layer) const;

 private:
  void load();

  std::string network_path_;
  std::string path_;
  bool random_;
  FilledBytes& filled_;
  std::optional<std::map<std::string, std::vector<Tensor>>> layers_;
  std::map<std::string, size_t> taken_;  // The number of arrays that each layer has taken.
};

}  // namespace octavo::caffe
