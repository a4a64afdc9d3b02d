// The learned arrays of a network's layers.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/common/filled_bytes.h"
#include "formats/common/import_options.h"
#include "formats/common/text_fields.h"

namespace octavo::caffe {

// How to make up an array that is missing: so that activations neither vanish nor explode.
enum class Filler { kWeights, kNearZero, kNearOne };

class Weights {
 public:
  // The file is looked for, beside `network_path`, and read only once a layer needs it.
  Weights(std::string network_path, const ImportOptions& options, FilledBytes& filled);

  // Array `index` of a layer, as float32 of this shape. An extent that is not known is taken from
  // the file. `layer` is the layer's text, which may hold the arrays itself.
  Tensor get(TextFields& layer, size_t index, const Dims& dims, Filler filler);

  // Throws if a layer has taken only some of its stored arrays.
  void expect_all_taken(TextFields& layer) const;

 private:
  void load();

  std::string network_path_;
  std::string path_;
  bool random_;
  FilledBytes& filled_;
  std::optional<std::map<std::string, std::vector<Tensor>>> layers_;
  std::map<std::string, size_t> taken_;  // How many of each layer's arrays.
};

}  // namespace octavo::caffe
