// Runs compiled models on a dataset's samples. Each gives an Outcome: its outputs and its labels.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "octavo/streaming_evaluator.h"
#include "runtime/request.h"
#include "session/inputs/batcher.h"

namespace octavo {

// Consecutive samples of a dataset, starting at the index `first`.
struct SampleRange {
  const Dataset& dataset;
  int64_t first;
  std::vector<Sample> samples;
};

// Runs one model. Float and quantized outputs come back as float32; other integers, such as class
// numbers, come back as they are.
class SampleRunner {
 public:
  // Throws if the dataset's first sample does not suit the model.
  SampleRunner(const CompiledModel& model, Batcher batcher, const Dataset& dataset);

  const CompiledModel& model() const { return model_; }
  const Batcher& batcher() const { return batcher_; }

  // How many samples fit into one batch.
  int64_t capacity() const { return capacity_; }

  Request make_request(int threads) const;

  // Preprocesses each sample into a Feed: the model's input tensors, before batching.
  std::vector<Feed> convert(const SampleRange& range) const;

  // Runs the `feeds` that convert() made of `range`, in batches of at most capacity().
  std::vector<Outcome> run(Request& request, const SampleRange& range,
                           std::span<const Feed> feeds) const;
  std::vector<Tensor> run_one(Request& request, const Feed& feed) const;

 private:
  CompiledModel model_;
  Batcher batcher_;
  int64_t capacity_;
};

// Converts quantized tensors and all floats to float32. Other integers, such as classes, stay.
std::vector<Tensor> as_real(std::vector<Tensor> tensors, const std::vector<TensorInfo>& infos);

// Returns, for each output of the model, the index of the reference's matching output. They match
// by name if the reference has all of the names; else it returns all the reference's, in order.
Ints counterpart_outputs(const CompiledModel& model, const CompiledModel& reference);

// Runs a model, and its reference if it has one, over whole datasets on all of the model's threads.
class DatasetRunner {
 public:
  // Is called from several threads at once, with each range of samples, the model's inputs for
  // them, and their outcomes. The reference's outputs are in the model's order.
  using Consumer = FunctionRef<void(const SampleRange&, std::span<const Feed>, ShardOutcomes&)>;

  // Throws if the dataset's first sample does not suit both models.
  DatasetRunner(const CompiledModel& model, const std::optional<CompiledModel>& reference,
                const Dataset& dataset);

  const SampleRunner& model() const { return model_; }
  const SampleRunner& reference() const { return reference_.value(); }

  // Puts the reference's outputs into the order of the model's.
  std::vector<Tensor> in_model_order(const std::vector<Tensor>& outputs) const {
    return permuted(outputs, order_);
  }

  void run(const Dataset& dataset, Consumer consume) const;

 private:
  SampleRunner model_;
  std::optional<SampleRunner> reference_;
  Ints order_;
};

}  // namespace octavo
