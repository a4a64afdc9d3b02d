#include "octavo/shards.h"

#include <set>

#include "base/error.h"
#include "data/datasets/content_key.h"
#include "data/datasets/subset.h"
#include "eval/verdict/verdict.h"
#include "quant/calibration/calibration_set.h"
#include "quant/recipe/recipe_internals.h"
#include "quant/recipe/settings.h"
#include "session/internals.h"

namespace octavo {

uint64_t sample_key(const Sample& sample) { return content_key(sample); }

std::vector<int64_t> spread_samples(int64_t size, int64_t count) {
  return spread_indices(size, count);
}

std::shared_ptr<Dataset> make_shard(std::shared_ptr<const Dataset> dataset,
                                    std::vector<int64_t> indices) {
  if (dataset == nullptr) fail("there is no dataset to take a shard of");
  for (const int64_t index : indices) {
    if (index < 0 || index >= dataset->size()) fail("the dataset has no sample {}", index);
  }
  return subset(std::move(dataset), std::move(indices));
}

ShardCalibration calibrate_shard(const Model& model, const Dataset& shard,
                                 const std::vector<int64_t>& outliers,
                                 const CalibrateOptions& options) {
  if (options.samples != 0) fail("a shard is calibrated whole; leave the number of samples out");
  const PreparedModel source = prepare_model(model, &shard, options);
  quant::Recipe recipe = start_recipe(source, options.settings);
  const std::set<int64_t> left_out(outliers.begin(), outliers.end());
  for (const int64_t index : left_out) {
    if (index < 0 || index >= shard.size()) fail("the shard has no sample {} to leave out", index);
  }
  if (std::ssize(left_out) == shard.size())
    fail("every sample of the shard is an outlier; join it to another shard");
  const auto filter = std::make_shared<OutlierFilter>(source.graph, shard);
  filter->impose_outliers(left_out);
  collect_statistics(source, filter, {iota(shard.size())}, Outliers::kHoldOut, recipe);
  return {select_ranges(std::move(recipe)), filter->peaks()};
}

std::vector<int64_t> find_outliers(const SamplePeaks& peaks) {
  std::set<int64_t> found;
  for (const Outlier& outlier : outliers_among(peaks)) found.insert(outlier.sample);
  return {found.begin(), found.end()};
}

std::vector<int64_t> find_outliers(const SamplePeaks& peaks, const Model& model,
                                   const Dataset& dataset, const Observer& observer) {
  const std::vector<TensorInfo> inputs = model.inputs();
  if (std::ssize(peaks) != dataset.size() || (!peaks.empty() && peaks[0].size() != inputs.size()))
    fail("the peaks need a row for each sample of the dataset, and a column for each input");
  const std::set<int64_t> found =
      report_outliers(outliers_among(peaks), dataset, Batcher(graph_of(model)), observer);
  return {found.begin(), found.end()};
}

struct ShardComparison::State {
  LabelKind labels;
  OutputComparator comparator;
};

ShardComparison::ShardComparison(const CompiledModel& model, const CompiledModel& reference,
                                 LabelKind labels, const MetricOptions& scoring)
    : state_(std::make_shared<State>(
          State{labels, OutputComparator(comparison_hints(model, reference, labels, scoring))})) {}

void ShardComparison::add(const Outcome& outcome) {
  state_->comparator.add(outcome.outputs, outcome.reference);
}

Evaluation ShardComparison::conclude(Evaluation scores, bool higher_is_better) const {
  std::erase_if(scores.outputs, [](const auto& output) { return output.condition.empty(); });
  const std::vector<OutputComparison> own = state_->comparator.results();
  scores.outputs.insert(scores.outputs.begin(), own.begin(), own.end());
  add_labelled_score(scores, state_->labels, higher_is_better);
  octavo::conclude(scores);
  return scores;
}

}  // namespace octavo
