#include "quant/calibration/calibration_set.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "base/threads/thread_pool.h"
#include "data/datasets/content_key.h"
#include "eval/verdict/loudness.h"
#include "quant/calibration/gather.h"
#include "quant/network/shared_pass.h"
#include "quant/samples/state_feedback.h"

namespace octavo {
namespace {

Samples batched_samples(const std::shared_ptr<OutlierFilter>& filter,
                        const std::shared_ptr<const StateFeedback>& states,
                        const std::set<size_t>& waveform_inputs, const Ints& wanted) {
  if (wanted.empty()) return {};
  const auto indices = std::make_shared<const Ints>(wanted);
  const int64_t capacity = filter->batcher().capacity(filter->read(indices->front()));
  const int64_t batches = ceil_div(std::ssize(*indices), capacity);
  const auto first_name = [=](int64_t batch) {
    return filter->dataset().name((*indices)[batch % batches * capacity]);
  };
  const auto name = [=](int64_t batch) {
    return std::string(batch >= batches ? "a quieter copy of " : "") +
           (capacity > 1 ? "the batch that starts with " : "") + first_name(batch);
  };
  const auto inputs = [=](int64_t batch) {
    std::vector<Feed> feeds;
    for (int64_t slot = 0; slot < capacity; ++slot) {
      const int64_t index = (*indices)[(batch % batches * capacity + slot) % indices->size()];
      Feed& feed = feeds.emplace_back(filter->read(index));
      states->apply(index, feed);
      for (const size_t input : batch >= batches ? waveform_inputs : std::set<size_t>()) {
        Tensor& waveform = feed.tensors[input];
        waveform = attenuated(waveform, random_attenuation_db(waveform));
      }
    }
    return at_place(first_name(batch), [&] { return filter->batcher().batch(feeds).tensors; });
  };
  return {waveform_inputs.empty() ? batches : 2 * batches, inputs, name};
}

// Returns whether any of the outliers was a calibration sample.
bool hold_out(const std::set<int64_t>& outliers, SampleSplit& split) {
  const auto is_outlier = [&](int64_t index) { return outliers.contains(index); };
  std::erase_if(split.held_out, is_outlier);
  const bool calibrated = std::erase_if(split.calibration, is_outlier) > 0;
  if (split.calibration.empty()) std::swap(split.calibration, split.held_out);
  split.held_out.insert(split.held_out.end(), outliers.begin(), outliers.end());
  return calibrated;
}

Strings calibration_notes(const PreparedModel& model, const StateFeedback& states) {
  Strings notes;
  for (const TensorInfo& input : model.optimized.inputs()) {
    if (const auto note = model.optimized.image_options_source(input.name);
        note && model.takes_images)
      notes.push_back(fmt::format("The preprocessing of '{}' is from {}.", input.name, *note));
  }
  if (!states.note().empty()) notes.push_back(states.note());
  if (!model.audio_front_end.waveform_inputs.empty())
    notes.emplace_back("Calibration also ran a copy of each waveform that is 10 to 40 dB quieter.");
  return notes;
}

}  // namespace

CalibrationSet collect_statistics(const PreparedModel& model,
                                  const std::shared_ptr<OutlierFilter>& filter, SampleSplit split,
                                  Outliers policy, quant::Recipe& recipe, SharedPass* shared) {
  const QuantizerOptions& options = model.options;
  const auto states =
      std::make_shared<const StateFeedback>(model.graph, *filter, split.calibration, options);
  Samples samples;
  const auto run_samples = [&] {
    samples =
        batched_samples(filter, states, model.audio_front_end.waveform_inputs, split.calibration);
    if (model.has_recipe) return;
    recipe.statistics = {};
    const Onlooker onlooker = shared != nullptr
                                  ? shared->join(model.graph, recipe.choices, samples, options)
                                  : Onlooker();
    recipe.statistics =
        gather_statistics(model.graph, recipe.choices.target, samples, options, onlooker);
    recipe.statistics.samples = std::ssize(split.calibration);
  };
  // Outliers are rare, so one pass finds them and collects statistics, and is repeated if need be.
  run_samples();
  for (const Ints* part : {&split.calibration, &split.held_out})
    filter->read_all(*part, options.threads, options.observer);
  if (!model.has_recipe) {
    recipe.sample_keys.resize(split.calibration.size());
    ThreadPool(options.threads).parallel_for(std::ssize(split.calibration), [&](int64_t i, int) {
      const auto known = split.keys.find(split.calibration[i]);
      recipe.sample_keys[i] = known != split.keys.end()
                                  ? known->second
                                  : content_key(filter->dataset(), split.calibration[i]);
    });
    std::ranges::sort(recipe.sample_keys);
  }
  const std::set<int64_t> outliers = filter->outliers({});
  const auto is_in_recipe = [&](int64_t index) {
    return model.has_recipe && !recipe.sample_keys.empty() &&
           std::ranges::binary_search(recipe.sample_keys, content_key(filter->dataset(), index));
  };
  const bool recipe_covers_outliers = recipe.statistics.samples == std::ssize(recipe.sample_keys) &&
                                      std::ranges::any_of(outliers, is_in_recipe);
  if (policy == Outliers::kHoldOut && !recipe_covers_outliers) {
    (void)filter->outliers(options.observer);  // Warns of each.
    if (hold_out(outliers, split)) run_samples();
  }
  const auto reused = std::ranges::count_if(split.held_out, [&](int64_t index) {
    return !outliers.contains(index) && is_in_recipe(index);
  });
  if (reused > 0) {
    warn(options.observer,
         fmt::format("the recipe's ranges were calibrated on {} of the {} held-out samples, which "
                     "flatters the comparison a little; calibrate it on fewer `samples`",
                     reused, split.held_out.size()));
  }
  return {std::move(split), outliers, policy, std::move(samples),
          calibration_notes(model, *states)};
}

}  // namespace octavo
