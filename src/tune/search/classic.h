// Two searches that other tools made known. Both score every candidate on all the samples, and take
// the scores at face value. `statistics` are of the subject's float graph.
#pragma once

#include <algorithm>

#include "base/error.h"
#include "quant/calibration/statistics.h"
#include "tune/search/search.h"

namespace octavo::tuning {

struct SweepOptions {
  double step = 0.5;
  double boundary = 95;
};

// Trims all ranges to each threshold from 100% down. If the best misses the goals, layers go back
// to float until they are met, the worst by NRMSD first.
void sweep_search(Search& search, const quant::Statistics& statistics, const SweepOptions& options);

struct HalvingOptions {
  int64_t max_iterations = 3;
  double drop_to_skip = 5;
};

// Halves each tensor's range in turn, weights included, and keeps what scores better.
void halving_search(Search& search, const quant::Statistics& statistics,
                    const HalvingOptions& options);

// Half as wide: towards `average` if the scheme is asymmetric, and otherwise towards 0.
quant::Range halved(quant::Range range, double average, quant::Scheme scheme);

// Float layers can part a group of the statistics into several of the subject.
inline const Strings& group_with(const quant::Statistics& statistics, const std::string& tensor) {
  const auto found = std::ranges::find_if(statistics.groups, [&](const Strings& group) {
    return std::ranges::count(group, tensor) > 0;
  });
  OCTAVO_ASSERT(found != statistics.groups.end());
  return *found;
}

}  // namespace octavo::tuning
