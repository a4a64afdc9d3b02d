#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "octavo/progress.h"
#include "session/inputs/batcher.h"

namespace octavo {

// A sample with a value far beyond the peaks of nine in ten.
struct Outlier {
  int64_t row = 0;
  size_t input = 0;
  float usual = 0;
};

// `peak` has a row for each sample and a column for each input. A row may be found for several.
std::vector<Outlier> outliers_among(int64_t rows, size_t inputs,
                                    FunctionRef<float(int64_t row, size_t input)> peak);
std::vector<Outlier> outliers_among(const std::vector<Floats>& peaks);

// Reads samples for a model, and notes on the way which are unlike the others. Thread-safe.
class OutlierFilter {
 public:
  OutlierFilter(const Graph& graph, const Dataset& dataset)
      : batcher_(graph), dataset_(dataset), known_(dataset.size()) {}

  const Batcher& batcher() const { return batcher_; }
  const Dataset& dataset() const { return dataset_; }

  // Throws, naming the sample, if an input is not finite.
  Feed read(int64_t index) { return convert(dataset_.read(index), index); }
  Feed convert(const Sample& sample, int64_t index);

  // Reads those that were not yet read.
  void read_all(const Ints& indices, int threads, const Observer& observer);

  // The samples with the lowest and the highest class, of some that were read.
  Ints extreme_labels(const Ints& indices) const;

  // Of the samples that were read, in the order of their indices.
  std::vector<Floats> peaks() const;

  // Those among the samples read, of which the first few are named in warnings; or those imposed.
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
  std::deque<float> peaks_;     // For each record and input: the greatest magnitude of a float.

  std::optional<std::set<int64_t>> imposed_;
};

}  // namespace octavo
