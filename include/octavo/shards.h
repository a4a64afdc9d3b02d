// Calibration on samples that are never all in one place, with the result that one dataset would
// give. A shard is a part of a dataset. streaming_evaluator.h does the same for evaluation.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/evaluate.h"
#include "octavo/export.h"
#include "octavo/model.h"
#include "octavo/recipe.h"

namespace OCTAVO_PUBLIC octavo {

// The most samples that quantize() holds out for its comparison, not counting outliers.
inline constexpr int64_t kMaxHeldOutSamples = 200;

// Returns a hash of a sample's inputs. calibrate() and quantize() take the samples with the lowest
// keys, so a caller that streams its samples needs to keep only those. There are two exceptions: an
// image from open_dataset() is keyed by its file's bytes, and a dataset of over 10,000 samples and
// 1 GiB is first subsampled by a hash of the samples' names.
uint64_t sample_key(const Sample& sample);

// Returns up to `count` ascending indices, spread over [0, size) as for DatasetOptions::samples.
std::vector<int64_t> spread_samples(int64_t size, int64_t count);

// Returns the samples at `indices`. They keep their names, and the keys that a recipe records.
std::shared_ptr<Dataset> make_shard(std::shared_ptr<const Dataset> dataset,
                                    std::vector<int64_t> indices);

// peaks[sample][input] is the greatest magnitude in that input of that sample; 0 unless a float.
using SamplePeaks = std::vector<std::vector<float>>;

struct ShardCalibration {
  Recipe recipe;
  SamplePeaks peaks;
};

// Calibrates on all of `shard` except the samples at the indices `outliers`; options.samples must
// be 0. An outlier is a sample whose peak is far above those of most samples in all the shards. So
// calibrate each shard with no outliers, give all their peaks to find_outliers(), calibrate again
// the shards that hold one, and call merge_recipes().
ShardCalibration calibrate_shard(const Model& model, const Dataset& shard,
                                 const std::vector<int64_t>& outliers,
                                 const CalibrateOptions& options = {});

// Returns the ascending indices of the samples that calibrate() would leave out. The second form
// also gives calibrate()'s warnings, for which it needs the names in the model and in the whole
// dataset.
std::vector<int64_t> find_outliers(const SamplePeaks& peaks);
std::vector<int64_t> find_outliers(const SamplePeaks& peaks, const Model& model,
                                   const Dataset& dataset, const Observer& observer);

// Compares each Outcome's `outputs` with its `reference`, which the caller fills in, as evaluate()
// does. It computes no metrics and no cosine; StreamingEvaluator does. Copies share their state.
class ShardComparison {
 public:
  ShardComparison(const CompiledModel& model, const CompiledModel& reference, LabelKind labels,
                  const MetricOptions& scoring = {});

  // Outcomes may be added in any order, but not from two threads at once.
  void add(const Outcome& outcome);

  // Returns `scores` with the comparison and its verdict. The entries of scores.outputs that have a
  // condition, such as "streamed", are kept, so they may come from evaluate() on one shard.
  // `higher_is_better` describes the first metric.
  Evaluation conclude(Evaluation scores, bool higher_is_better) const;

 private:
  struct OCTAVO_PRIVATE State;
  std::shared_ptr<State> state_;
};

}  // namespace octavo
