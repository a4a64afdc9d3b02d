// Percentiles by the nearest-rank method, which always gives one of the values.
#pragma once

#include <vector>

namespace octavo {

// Returns the smallest value v such that at least `percent` percent of the values are <= v.
double percentile(std::vector<double> values, double percent);

}  // namespace octavo
