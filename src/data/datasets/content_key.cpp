#include "data/datasets/content_key.h"

#include "base/hash.h"

namespace octavo {

uint64_t content_key(const Sample& sample) {
  uint64_t key = 0;
  for (const SampleInput& input : sample.inputs)
    key = hash_bytes({input.tensor.bytes(), input.tensor.byte_size()}, key);
  return key;
}

uint64_t content_key(const Dataset& dataset, int64_t index) {
  const auto* keyed = dynamic_cast<const KeyedDataset*>(&dataset);
  return keyed != nullptr ? keyed->key(index) : content_key(dataset.read(index));
}

}  // namespace octavo
