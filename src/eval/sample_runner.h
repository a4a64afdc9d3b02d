// Runs a compiled model on a dataset's samples, for scoring.
#pragma once

#include <span>
#include <vector>

#include "octavo/inference.h"
#include "runtime/request.h"
#include "session/inputs/batcher.h"

namespace octavo {

// Consecutive samples of a dataset.
struct SampleRange {
  const Dataset& dataset;
  int64_t first;
  std::vector<Sample> samples;
};

// Outputs are real numbers, except integers that are not quantized, such as class numbers.
class SampleRunner {
 public:
  // Throws if the dataset's first sample does not suit the model.
  SampleRunner(const CompiledModel& model, Batcher batcher, const Dataset& dataset);

  const CompiledModel& model() const { return model_; }
  const Batcher& batcher() const { return batcher_; }

  // How many samples go into one run.
  int64_t capacity() const { return capacity_; }

  Request make_request(int threads) const;
  std::vector<Feed> convert(const SampleRange& range) const;
  std::vector<Outcome> run(Request& request, const SampleRange& range,
                           std::span<const Feed> feeds) const;
  std::vector<Tensor> run_one(Request& request, const Feed& feed) const;

 private:
  std::vector<Tensor> as_real(std::vector<Tensor> outputs) const;

  CompiledModel model_;
  Batcher batcher_;
  int64_t capacity_;
};

// For each output of the model, the index of the reference's: by name if all have one, else by
// place.
Ints counterpart_outputs(const CompiledModel& model, const CompiledModel& reference);

// A model and its reference.
class RunnerPair {
 public:
  RunnerPair(const SampleRunner& model, const SampleRunner& reference)
      : model_(model),
        reference_(reference),
        order_(counterpart_outputs(model.model(), reference.model())) {}

  const SampleRunner& model() const { return model_; }
  const SampleRunner& reference() const { return reference_; }

  // Of a list with an item for each of the reference's outputs: the counterparts of the model's.
  template <class T>
  std::vector<T> in_model_order(const std::vector<T>& items) const {
    return permuted(items, order_);
  }

 private:
  const SampleRunner& model_;
  const SampleRunner& reference_;
  Ints order_;
};

}  // namespace octavo
