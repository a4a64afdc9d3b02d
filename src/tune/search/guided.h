// The default search, for a fast mixed-precision model that meets the goals with a safety margin.
//   1. Sensitivity analysis estimates each layer's share of the output noise (sensitivity.h).
//   2. If that margin is missed, ranges are tuned, which costs no inference time (range_search.h).
//   3. Layers are upgraded, by the noise removed per microsecond, until the goals are met
//      (knapsack.h). Successive halving first checks the estimates of the larger upgrades.
//   4. Layers are downgraded to faster options while the goals still hold.
#pragma once

#include <vector>

#include "tune/search/search.h"

namespace octavo::tuning {

struct GuidedOptions {
  std::vector<quant::Precision> precisions = {quant::Precision::kFloat32};  // To upgrade to.
  bool may_change_headroom = true;  // Whether to try other int16 accumulation depths.
};

// An upgrade gives a layer a higher precision or finer weights. The safety margin is 1.28 standard
// errors of the forecast, with a cap (goal.h), so that the model passes on about nine in ten other
// sets of samples.
void guided_search(Search& search, const GuidedOptions& options);

// Returns the fastest scored candidate that met the goals but not the safety margin, if it takes
// under 90% of the best one's time. Otherwise it returns null.
const Point* lost_to_margin(const Search& search);

}  // namespace octavo::tuning
