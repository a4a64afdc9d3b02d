#include "octavo/shards.h"

#include <set>

#include "api/calibrator.h"
#include "base/error.h"
#include "data/content_key.h"
#include "data/subset.h"

namespace octavo {

uint64_t sample_key(const Sample& sample) { return content_key(sample); }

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
  Calibrator calibrator(model, &shard, options, std::nullopt);
  const std::set<int64_t> left_out(outliers.begin(), outliers.end());
  for (const int64_t index : left_out) {
    if (index < 0 || index >= shard.size()) fail("the shard has no sample {} to leave out", index);
  }
  if (std::ssize(left_out) == shard.size())
    fail("every sample of the shard is an outlier; join it to another shard");
  calibrator.screen()->impose_outliers(left_out);
  SampleSplit split{.calibration = iota(shard.size())};
  calibrator.calibrate(split);
  return {calibrator.recipe(), calibrator.screen()->peaks()};
}

std::vector<int64_t> find_outliers(const SamplePeaks& peaks) {
  std::set<int64_t> found;
  for (const Outlier& outlier : outliers_among(peaks)) found.insert(outlier.row);
  return {found.begin(), found.end()};
}

}  // namespace octavo
