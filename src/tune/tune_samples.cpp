#include "tune/tune_samples.h"

#include <algorithm>
#include <mutex>

#include "base/dtype.h"
#include "base/error.h"
#include "data/datasets/subset.h"
#include "eval/model_labels.h"
#include "quant/recipe/recipe_internals.h"
#include "quant/samples/outlier_filter.h"
#include "session/ports.h"

namespace octavo {
namespace {

constexpr int64_t kMinToCalibrate = 64;

// Larger targets, such as masks, are read again rather than fill the memory.
constexpr size_t kMaxCachedTargetBytes = 4096;

// It remembers each sample's label, so that a run that starts from stored values decodes nothing.
class SampleSource {
 public:
  SampleSource(const Graph& graph, const Dataset& dataset)
      : dataset_(dataset),
        metadata_(graph.metadata),
        filter_(graph, dataset),
        outputs_(describe_outputs(graph)),
        per_run_(filter_.batcher().capacity(filter_.read(0))),
        labels_(dataset.size()) {}

  int64_t per_run() const { return per_run_; }

  std::vector<Tensor> inputs(int64_t run) {
    std::vector<Feed> feeds;
    for (int64_t index = run * per_run_; index < end_of(run); ++index) {
      Sample sample = dataset_.read(index);
      feeds.push_back(filter_.convert(sample, index));
      CachedLabel cached{.placement = feeds.back().placement};
      if (sample.truth.target.byte_size() <= kMaxCachedTargetBytes)
        cached.truth = std::move(sample.truth);
      const std::lock_guard lock(mutex_);
      labels_[index] = std::move(cached);
    }
    return at_place(dataset_.name(run * per_run_),
                    [&] { return filter_.batcher().batch(feeds).tensors; });
  }

  // inputs() must have been called for the same run.
  std::vector<Outcome> outcomes(int64_t run, std::vector<Tensor> outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs_[i].scale != 0 || is_float(outputs_[i].dtype))
        outputs[i] = real_values(outputs[i], outputs_[i]);
    }
    std::vector<Outcome> all;
    for (int64_t index = run * per_run_; index < end_of(run); ++index) {
      CachedLabel cached = [&] {
        const std::lock_guard lock(mutex_);
        return labels_[index];
      }();
      all.push_back(
          {.index = index,
           .outputs = filter_.batcher().outputs_of(outputs, {.slots = per_run_}, index % per_run_),
           .truth = cached.truth ? std::move(*cached.truth) : dataset_.read(index).truth,
           .placement = cached.placement});
      describe_head(metadata_, all.back());
    }
    return all;
  }

 private:
  struct CachedLabel {
    std::optional<Annotation> truth;
    ImagePlacement placement;
  };

  int64_t end_of(int64_t run) const { return std::min((run + 1) * per_run_, dataset_.size()); }

  const Dataset& dataset_;
  std::map<std::string, std::string> metadata_;
  OutlierFilter filter_;
  std::vector<TensorInfo> outputs_;
  int64_t per_run_;
  std::vector<CachedLabel> labels_;
  std::mutex mutex_;
};

}  // namespace

SampleSplit split_for_tuning(const Dataset& dataset, const TuneOptions& options,
                             const Observer& observer) {
  std::vector<KeyedSample> order =
      content_order(dataset, dataset.size(), resolved(options.quantize.engine).threads, observer);
  if (options.quantize.recipe) {
    const std::vector<uint64_t>& seen = contents_of(*options.quantize.recipe).sample_keys;
    std::ranges::stable_partition(order, [&](const KeyedSample& sample) {
      return std::ranges::binary_search(seen, sample.key);
    });
  }
  int64_t held_out = dataset.size() / 2;
  int64_t max_calibrating = options.quantize.samples;
  if (const int64_t training = dataset.info().training_samples;
      training > 0 && training < dataset.size()) {
    std::ranges::stable_partition(
        order, [&](const KeyedSample& sample) { return sample.index < training; });
    held_out = std::min(held_out, dataset.size() - training);
    max_calibrating = std::min(max_calibrating, training);
  }
  const int64_t searched = dataset.size() - options.holdout.value_or(held_out);
  const int64_t calibrating = std::min(max_calibrating, std::max(searched / 3, kMinToCalibrate));
  SampleSplit split;
  for (int64_t i = 0; i < dataset.size(); ++i) {
    Ints& part = i >= searched ? split.held_out : i < calibrating ? split.calibration : split.rest;
    part.push_back(order[i].index);
  }
  return split;
}

// The weights do better on the calibration samples than on any others, so those come last.
Ints samples_to_search(const SampleSplit& split) {
  Ints samples = split.rest;
  if (samples.size() < split.calibration.size())
    std::ranges::copy(split.calibration, std::back_inserter(samples));
  return samples;
}

SampleSplit quick_split(const Dataset& dataset) {
  constexpr int64_t kSamples = 16;
  SampleSplit split;
  bool calibrates = false;
  for (const int64_t index : spread_indices(dataset.size(), kSamples)) {
    calibrates = !calibrates;
    (calibrates ? split.calibration : split.held_out).push_back(index);
  }
  return split;
}

tuning::EvaluationSet evaluation_set_of(const Graph& graph, const Dataset& dataset,
                                        int64_t held_out) {
  const auto source = std::make_shared<SampleSource>(graph, dataset);
  return {dataset.size(),
          source->per_run(),
          [source](int64_t run) { return source->inputs(run); },
          [source](int64_t run, const std::vector<Tensor>& outputs) {
            return source->outcomes(run, outputs);
          },
          [&dataset](int64_t sample) { return dataset.name(sample); },
          held_out};
}

}  // namespace octavo
