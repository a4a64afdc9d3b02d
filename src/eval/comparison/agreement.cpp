#include "eval/comparison/agreement.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"

namespace octavo {

WilsonInterval wilson_interval(double p, int64_t n, double z) {
  const double k = z * z / static_cast<double>(n);
  return {p + k / 2, std::sqrt(k * p * (1 - p) + k * k / 4), 1 + k};
}

double Agreement::percent() const {
  return decisions == 0 ? 100 : 100 * static_cast<double>(same) / static_cast<double>(decisions);
}

double Agreement::disagreement(bool lower_bound) const {
  const double share = 1 - percent() / 100;
  if (!lower_bound || same == decisions) return share;
  const auto [centre, half_width, divisor] = wilson_interval(share, decisions, 2);
  return (centre - half_width) / divisor;
}

void ClassAgreement::add(const Ints& classes, const Ints& reference) {
  counts_.decisions += std::ssize(reference);
  for (size_t i = 0; i < reference.size(); ++i) {
    ++frequencies_[reference[i]];
    if (classes.size() == reference.size() && classes[i] == reference[i]) ++counts_.same;
  }
}

void ClassAgreement::add_sets(const Ints& classes, const Ints& reference, int64_t length) {
  counts_.decisions += std::ssize(reference);
  for (int64_t first = 0; classes.size() == reference.size() && first < std::ssize(reference);
       first += length) {
    Ints chosen(classes.begin() + first, classes.begin() + first + length);
    std::ranges::sort(chosen);
    counts_.same +=
        std::count_if(reference.begin() + first, reference.begin() + first + length,
                      [&](int64_t wanted) { return std::ranges::binary_search(chosen, wanted); });
  }
}

double ClassAgreement::relative_disagreement(bool lower_bound) const {
  // Where the reference nearly always gives one class, a few flips are not yet a lost class.
  constexpr double kMinChanceFlips = 10;
  constexpr double kMinChanceShare = 0.001;
  if (counts_.decisions == 0) return 0;
  const auto total = static_cast<double>(counts_.decisions);
  double by_chance = 1;
  for (const auto& entry : frequencies_)
    by_chance -= std::pow(static_cast<double>(entry.second) / total, 2);
  return counts_.disagreement(lower_bound) /
         std::max({by_chance, std::min(kMinChanceFlips / total, 1.0), kMinChanceShare});
}

Ints argmax_along(const Tensor& scores, int64_t axis) {
  const Floats values = to_floats(scores);
  if (values.empty()) return {};
  const int64_t classes = scores.shape()[axis];
  const int64_t stride = strides_of(scores.shape())[axis];
  Ints best(scores.size() / classes);
  for (int64_t position = 0; position < std::ssize(best); ++position) {
    const float* first = &values[position / stride * classes * stride + position % stride];
    for (int64_t c = 1; c < classes; ++c) {
      if (first[c * stride] > first[best[position] * stride]) best[position] = c;
    }
  }
  return best;
}

}  // namespace octavo
