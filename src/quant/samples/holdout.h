// Which samples calibrate and which judge.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/shape.h"
#include "octavo/dataset.h"
#include "octavo/progress.h"

namespace octavo {

// Some samples of a dataset that outlives the view.
std::shared_ptr<Dataset> view_of(const Dataset& dataset, Ints indices);

struct KeyedSample {
  uint64_t key = 0;  // See data/datasets/content_key.h.
  int64_t index = 0;
};

// The samples by their keys, which is as good as a shuffle and does not depend on their order in
// the dataset. Of a huge set it lists only some, but at least `needed`.
std::vector<KeyedSample> content_order(const Dataset& dataset, int64_t needed, int threads,
                                       const Observer& observer);

// Indices into a dataset, each list in content order.
struct SampleSplit {
  Ints calibration;
  Ints held_out;  // Empty only if the dataset has a single sample.
  Ints rest;
};

// `seen` are the keys, in rising order, of samples that a recipe was calibrated on. They are held
// out only if there are no others.
SampleSplit split_samples(const Dataset& dataset, int64_t wanted, int threads,
                          const Observer& observer, std::span<const uint64_t> seen = {});

}  // namespace octavo
