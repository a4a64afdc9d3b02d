#include "base/percentile.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace octavo {

double percentile(std::vector<double> values, double percent) {
  if (values.empty() || !(percent >= 0 && percent <= 100)) fail("there is no such percentile");
  const double rank = std::ceil(static_cast<double>(values.size()) * percent / 100);
  const auto place = values.begin() + std::max<int64_t>(static_cast<int64_t>(rank), 1) - 1;
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace octavo
