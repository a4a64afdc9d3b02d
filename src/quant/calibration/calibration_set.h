// The calibration stage: runs the float model over the calibration samples, collects statistics
// of its tensors, and sets the outliers among the samples aside.
#pragma once

#include "quant/calibration/prepared_model.h"
#include "quant/recipe/recipe.h"
#include "quant/samples/holdout.h"
#include "quant/samples/outlier_filter.h"

namespace octavo {

struct SharedPass;

// What becomes of outliers, the samples with unusually large inputs. kHoldOut moves them all to the
// held-out samples. kCalibrate leaves each where the split put it, so some may still be held out.
enum class Outliers : uint8_t { kHoldOut, kCalibrate };

struct CalibrationSet {
  SampleSplit split;
  std::set<int64_t> outliers;  // Indices into the dataset.
  Outliers policy = Outliers::kHoldOut;

  // The samples of split.calibration as the graph takes them: in whole batches if it fixes their
  // size, and with a streaming model's states filled in (samples/state_feedback.h). For a model
  // that takes waveforms, an attenuated copy of every sample follows the originals.
  Samples samples;
  Strings notes;  // Sentences for the report, on what calibration assumed or added.
};

// Writes the statistics and hashes of the samples into `recipe`, unless the model came with a
// recipe. If that recipe's statistics already include one of the outliers, `split` is left as it
// is. The dataset of `filter` must outlive the result. If `shared` is given, the same pass also
// records in it what equalization needs (network/shared_pass.h).
CalibrationSet collect_statistics(const PreparedModel& model,
                                  const std::shared_ptr<OutlierFilter>& filter, SampleSplit split,
                                  Outliers policy, quant::Recipe& recipe,
                                  SharedPass* shared = nullptr);

}  // namespace octavo
