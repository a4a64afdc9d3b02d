#include "eval/check/closeness.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace octavo {

Limits default_limits(bool quantized) {
  struct Row {
    const char* name;
    double exact;
    double quantized;
  };
  constexpr Row kRows[] = {
      {"max_error", 2, 60},     {"mean_error", 1, 5},   {"wrong_values", 0, 10},
      {"l2_error", 1, 8},       {"tolerance", 2, 15},   {"box_count", 2, 25},
      {"unmatched", 2, 25},     {"reordered", 10, 50},  {"duplicates", 10, 25},
      {"box_tolerance", 1, 10}, {"layer_error", 2, 15}, {"relative_error", 10, 50},
      {"disagreement", 1, 15}};
  Limits limits;
  for (const Row& row : kRows) limits[row.name] = quantized ? row.quantized : row.exact;
  return limits;
}

Limits with_overrides(Limits limits, const Limits& overrides) {
  std::vector<std::string> names;
  for (const auto& entry : limits) names.push_back(entry.first);
  for (const auto& [name, value] : overrides) {
    if (!limits.contains(name)) {
      fail("the limit '{}' is not one of {}{}", name, join(names, ", "), suggestion(name, names));
    }
    if (!(value >= 0)) fail("the limit '{}' is {}; give a percentage of 0 or more", name, value);
    limits[name] = value;
  }
  return limits;
}

std::vector<Measure> measure_closeness(std::span<const float> result,
                                       std::span<const float> expected, const Limits& limits) {
  OCTAVO_ASSERT(result.size() == expected.size());
  double range = 0;
  for (const double value : expected) {
    if (std::isfinite(value)) range = std::max(range, std::abs(value));
  }
  const double tolerated = range * limits.at("tolerance") / 100;
  double largest = 0;
  double sum = 0;
  double squares = 0;
  double wrong = 0;
  for (size_t i = 0; i < result.size(); ++i) {
    const double distance =
        result[i] == expected[i] ? 0 : std::abs(static_cast<double>(result[i]) - expected[i]);
    largest = std::max(largest, distance);
    sum += distance;
    squares += distance * distance;
    wrong += distance > tolerated ? 1 : 0;
  }
  if (std::isnan(sum)) largest = wrong = sum;
  const auto count = static_cast<double>(std::max<size_t>(result.size(), 1));
  const auto percent = [&](const char* name, double part, double whole) {
    return Measure{name, part == 0 ? 0 : 100 * part / whole, limits.at(name)};
  };
  return {percent("max_error", largest, range),
          percent("mean_error", sum / count, range),
          percent("wrong_values", wrong, count),
          percent("l2_error", std::sqrt(squares / count), range),
          {"sum_difference", sum}};
}

}  // namespace octavo
