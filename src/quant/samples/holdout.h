// Splits a dataset into the samples that calibrate and the held-out ones, on which the quantized
// model is finally compared with the float one.
#pragma once

#include <map>
#include <span>

#include "base/shape.h"
#include "octavo/dataset.h"
#include "octavo/progress.h"

namespace octavo {

// Returns the samples at `indices` as a dataset. `dataset` must outlive the result.
std::shared_ptr<Dataset> view_of(const Dataset& dataset, Ints indices);

struct KeyedSample {
  uint64_t key = 0;  // See data/datasets/content_key.h.
  int64_t index = 0;
};

// Sorts the samples by a hash of their contents, which shuffles them in a way that does not depend
// on their order in the dataset. For a huge dataset it returns only some, but at least `needed`.
std::vector<KeyedSample> content_order(const Dataset& dataset, int64_t needed, int threads,
                                       const Observer& observer);

// Indices into a dataset. No sample is in two of the lists.
struct SampleSplit {
  Ints calibration;
  Ints held_out;  // split_samples() leaves it empty only for a dataset of one sample.
  Ints rest;      // Spare samples, which a search may use.

  // The keys of calibration samples, by index, where making the split has computed them already.
  std::map<int64_t, uint64_t> keys;
};

// Takes up to `wanted` samples to calibrate, in the order of content_order(). It holds out the next
// ones: at least a fifth of the dataset or 32, whichever is less, and at most `wanted` clamped to
// [50, 200]. `seen` are the keys, in rising order, of samples that a recipe was calibrated on. They
// are held out only if there are too few others. A dataset that marks its own training samples
// keeps that split, and `seen` is ignored.
SampleSplit split_samples(const Dataset& dataset, int64_t wanted, int threads,
                          const Observer& observer, std::span<const uint64_t> seen = {});

}  // namespace octavo
