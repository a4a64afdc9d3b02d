// Range selection: chooses the interval [low, high] that a tensor's quantizer covers.
//
//   kMinMax       the extremes
//   kTrimmed      the extremes without each channel's most extreme samples (top_k.h)
//   kPercentile   percentiles of all values
//   kKl           the least Kullback-Leibler divergence KL(P || Q) between the clipped histogram P
//                 and its form Q with 255 levels: the entropy method of TensorRT (Migacz 2017)
//   kMse          the least expected MSE of rounding and clipping
//   kAuto         as kMse with clipping counted twice, also trying the ranges of all the above
#pragma once

#include <optional>

#include "quant/calibration/statistics.h"

namespace octavo::quant {

enum class RangeMethod : uint8_t { kAuto, kMinMax, kTrimmed, kPercentile, kKl, kMse };

struct RangeRule {
  RangeMethod method = RangeMethod::kAuto;

  // What each end keeps, in percent: of the samples for kTrimmed (99.5 by default), or of the
  // values for kPercentile (99.99 by default).
  std::optional<double> threshold;

  friend bool operator==(const RangeRule&, const RangeRule&) = default;
};

// Throws if a threshold is set that is outside 50 to 100, or whose method takes none.
void check_rule(const RangeRule& rule);

// `group` is one of `statistics.groups`: the names of the tensors that share the range. `bits` is 8
// or 16. With 16, kKl gives the extremes.
Range choose_range(const Statistics& statistics, const Strings& group, const RangeRule& rule,
                   Scheme scheme, int bits = 8);

}  // namespace octavo::quant
