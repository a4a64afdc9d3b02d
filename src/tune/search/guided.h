// The default search.
#pragma once

#include <vector>

#include "tune/search/search.h"

namespace octavo::tuning {

struct GuidedOptions {
  std::vector<quant::Precision> precisions = {quant::Precision::kFloat32};  // To raise layers to.
  bool may_change_headroom = true;
};

// Tunes ranges, raises layers by the noise removed for each microsecond until the goals are met,
// and then takes back what it can.
void guided_search(Search& search, const GuidedOptions& options);

// The fastest point that met the goals but lacked the margin, if it is clearly faster than the
// best.
const Point* lost_to_margin(const Search& search);

}  // namespace octavo::tuning
