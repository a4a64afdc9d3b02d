// Content keys: hashes that identify samples by their data, whatever their names and their order.
#pragma once

#include <cstdint>

#include "octavo/dataset.h"

namespace octavo {

// A dataset that can compute a sample's key faster than it can read the sample.
class KeyedDataset : public Dataset {
 public:
  virtual uint64_t key(int64_t index) const = 0;
};

// A hash of the bytes of the sample's inputs. The second form asks a KeyedDataset for its key,
// which for an image file is a hash of the file, so the two forms can differ.
uint64_t content_key(const Sample& sample);
uint64_t content_key(const Dataset& dataset, int64_t index);

}  // namespace octavo
