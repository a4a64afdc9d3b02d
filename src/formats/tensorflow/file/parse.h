// Parses TensorFlow's protocol buffers into the plain structs of graph/model.h.
#pragma once

#include <string_view>

#include "formats/tensorflow/graph/model.h"

namespace octavo::tensorflow {

// Parses a GraphDef, MetaGraphDef or SavedModel, binary or text. Of a SavedModel's graphs it takes
// the one whose only tag is "serve", or else the first.
Model parse_model(std::string_view contents);

// Where a checkpoint keeps one tensor.
struct BundleEntry {
  std::optional<DType> dtype;
  Shape shape;
  int64_t shard = 0;  // The number of the data file. The offset and the size are in bytes.
  int64_t offset = 0;
  int64_t size = 0;
  uint32_t masked_crc = 0;   // The CRC-32C of those bytes, in TensorFlow's masked form.
  bool partitioned = false;  // Whether the tensor is stored in slices, under other keys.
};

BundleEntry parse_bundle_entry(std::string_view bytes);

// Returns the number of shards that a checkpoint's header states.
int64_t parse_bundle_header(std::string_view bytes);

}  // namespace octavo::tensorflow
