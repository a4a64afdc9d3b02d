// Calibrating and comparing on samples that are never all in one place, as if they were.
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

// A hash of a sample's inputs. Of a dataset that is not read from files, calibrate() and quantize()
// take the samples with the lowest keys, so a reader of a stream need keep no others.
uint64_t sample_key(const Sample& sample);

// Some of a dataset's samples. They keep their names, and a recipe knows them as the same.
std::shared_ptr<Dataset> make_shard(std::shared_ptr<const Dataset> dataset,
                                    std::vector<int64_t> indices);

// For each sample, the greatest magnitude in each of the model's inputs.
using SamplePeaks = std::vector<std::vector<float>>;

struct ShardCalibration {
  Recipe recipe;
  SamplePeaks peaks;
};

// As calibrate() on all of `shard`, but it leaves out just the given samples: whether one is an
// outlier depends on the other shards too. So calibrate each with none, join their peaks for
// find_outliers(), calibrate those that have any again, and merge_recipes().
ShardCalibration calibrate_shard(const Model& model, const Dataset& shard,
                                 const std::vector<int64_t>& outliers,
                                 const CalibrateOptions& options = {});

// The indices of the samples that calibrate() would leave out, in ascending order.
std::vector<int64_t> find_outliers(const SamplePeaks& peaks);

// The comparison that evaluate() makes, on outcomes that were computed elsewhere. Copies share
// their sums.
class ShardComparison {
 public:
  ShardComparison(const CompiledModel& model, const CompiledModel& reference, LabelKind labels,
                  const MetricOptions& scoring = {});

  // In any order, but never twice at once.
  void add(const Outcome& outcome);

  // `scores` with the comparison and its verdict. Its outputs that have a condition stay, so they
  // may come from evaluate() on one shard. `higher_is_better` is that of its first metric.
  Evaluation conclude(Evaluation scores, bool higher_is_better) const;

 private:
  struct OCTAVO_PRIVATE State;
  std::shared_ptr<State> state_;
};

}  // namespace octavo
