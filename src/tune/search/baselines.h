// Two baseline searches from other tools. Both score every candidate on all the samples and ignore
// sampling error. `statistics` are the calibration statistics of the float graph.
#pragma once

#include "quant/calibration/statistics.h"
#include "tune/search/search.h"

namespace octavo::tuning {

struct SweepOptions {
  double step = 0.5;
  double boundary = 95;
};

// As OpenVINO's calibration tool of 2019. Scores the network with all ranges trimmed to cover a
// percentage of the samples, from 100 down to `boundary` in steps of `step`. If the best threshold
// misses the goals, layers return to float, the largest LocalError::nrmsd first, until the goals
// are met.
void sweep_search(Search& search, const quant::Statistics& statistics, const SweepOptions& options);

struct HalvingOptions {
  int64_t max_iterations = 3;
  double drop_to_skip = 5;  // In points, or in percent if the metric is no percentage.
};

// As Glow's model tuner. Halves the range of each activation and weight tensor in turn, up to
// `max_iterations` times, and keeps a range that scores better. A tie with the best score, or a
// drop of more than `drop_to_skip`, moves on to the next tensor. It stops once the goals are met.
void halving_search(Search& search, const quant::Statistics& statistics,
                    const HalvingOptions& options);

// In the asymmetric scheme, moves both ends halfway to `average`, the tensor's mean. In the others,
// halves the larger magnitude and returns that on both sides of 0, or above 0 only if unsigned.
quant::Range halved(quant::Range range, double average, quant::Scheme scheme);

}  // namespace octavo::tuning
