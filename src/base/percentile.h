#pragma once

#include <vector>

namespace octavo {

// The nearest-rank percentile: the smallest of the values that `percent` of them do not exceed.
double percentile(std::vector<double> values, double percent);

}  // namespace octavo
