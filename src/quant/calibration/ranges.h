// From statistics to ranges.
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

// The range with the least expected harm from rounding and clipping.
Range best_range(const Histogram& histogram, Scheme scheme, int bits = 8);

// For one of the statistics' groups. kAuto measures that harm for the range of every other method,
// and for best_range(), and takes the least.
Range choose_range(const Statistics& statistics, const Strings& group, const RangeRule& rule,
                   Scheme scheme, int bits = 8);

// Sets the range of every tensor of every group, for its bits and the scheme in `choices`. They are
// pinned unless the method is kAuto.
void choose_ranges(const Statistics& statistics, const RangeRule& rule, Choices& choices);

}  // namespace octavo::quant
