// Finds damaged samples, which would widen the ranges for all the others. A sample's "peak" is the
// absolute maximum of one of its float inputs. An outlier's peak is over 8 times the usual peak,
// which is the one that nine samples in ten stay within, or the second highest if there are under
// ten. It takes at least 4 samples to find one, and an input whose usual peak is 0 has none.
#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "octavo/progress.h"
#include "session/inputs/batcher.h"

namespace octavo {

struct Outlier {
  int64_t sample = 0;
  size_t input = 0;
  float peak = 0;
  float usual = 0;
};

// `peaks` is [samples, inputs]. A sample is listed once for each input in which it is an outlier.
std::vector<Outlier> outliers_among(const std::vector<Floats>& peaks);

// Warns of the first few outliers, and returns the indices of all.
std::set<int64_t> report_outliers(const std::vector<Outlier>& outliers, const Dataset& dataset,
                                  const Batcher& batcher, const Observer& observer);

// Reads samples as inputs, and records their peaks and labels. Reading is thread-safe.
class OutlierFilter {
 public:
  OutlierFilter(const Graph& graph, const Dataset& dataset)
      : batcher_(graph), dataset_(dataset), known_(dataset.size()) {}

  const Batcher& batcher() const { return batcher_; }
  const Dataset& dataset() const { return dataset_; }

  // These return a sample's input tensors, even for an outlier. They throw, naming the sample, if
  // an input is not finite.
  Feed read(int64_t index) { return convert(dataset_.read(index), index); }
  Feed convert(const Sample& sample, int64_t index);

  // Reads the samples at `indices` that have not been read yet.
  void read_all(const Ints& indices, int threads, const Observer& observer);

  // Among `indices`, which were read, returns a sample with the lowest class label and one with the
  // highest, or only one if all are equal. They serve to test which metrics can take the labels.
  Ints extreme_labels(const Ints& indices) const;

  // Returns the peaks of the samples that were read, in the order of their indices.
  std::vector<Floats> peaks() const;

  // Returns the outliers among the samples read, and warns of the first few. Outliers are defined
  // by the whole dataset, so for a shard of it, impose_outliers() sets the result instead.
  std::set<int64_t> outliers(const Observer& observer) const;
  void impose_outliers(std::set<int64_t> indices) { imposed_ = std::move(indices); }

 private:
  struct Record {
    int64_t index = 0;
    int64_t label = 0;
  };

  size_t input_count() const { return batcher_.targets().size(); }
  Ints records_by_index() const;

  Batcher batcher_;
  const Dataset& dataset_;
  mutable std::mutex mutex_;

  // There may be millions of samples, so none has an allocation of its own.
  std::vector<bool> known_;
  std::deque<Record> records_;  // In the order of reading.
  std::deque<float> peaks_;     // For each record and input.

  std::optional<std::set<int64_t>> imposed_;
};

}  // namespace octavo
