// Range selection: chooses the interval [low, high] that a tensor's quantizer covers.
//
//   kMinMax       the extremes
//   kTrimmed      the extremes without each channel's most extreme samples (top_k.h)
//   kPercentile   percentiles of all values
//   kKl           the least Kullback-Leibler divergence (kl_divergence.h)
//   kMse          the least expected MSE of rounding and clipping
//   kAuto         the least expected MSE with clipping counted twice, of a search and all the above
#pragma once

#include <optional>

#include "quant/calibration/statistics.h"

namespace octavo::quant {

enum class RangeMethod : uint8_t { kAuto, kMinMax, kTrimmed, kPercentile, kKl, kMse };

struct RangeRule {
  RangeMethod method = RangeMethod::kAuto;

  // What each end keeps, in percent: of the samples for kTrimmed, of the values for kPercentile.
  std::optional<double> threshold;

  friend bool operator==(const RangeRule&, const RangeRule&) = default;
};

// Throws if the threshold is out of bounds, or the method takes none.
void check_rule(const RangeRule& rule);

// `group` is one of the statistics' groups.
Range choose_range(const Statistics& statistics, const Strings& group, const RangeRule& rule,
                   Scheme scheme, int bits = 8);

// Sets the range of every tensor of every group, for its bits and the scheme in `choices`. They are
// pinned unless the method is kAuto.
void choose_ranges(const Statistics& statistics, const RangeRule& rule, Choices& choices);

}  // namespace octavo::quant
