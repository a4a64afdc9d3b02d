#include "tune/statistics/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "eval/comparison/agreement.h"

namespace octavo::tuning {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kZ = 1.959964;  // The normal distribution's 97.5th percentile.

// The 97.5th percentile of Student's t. Past the table, two terms of its series are good to 0.1%.
double t_percentile(int64_t freedom) {
  constexpr std::array kFew = {kInfinity, 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365};
  if (freedom < std::ssize(kFew)) return kFew[std::max<int64_t>(freedom, 0)];
  const auto n = static_cast<double>(freedom);
  return kZ + 2.3723 / n + 2.8225 / (n * n);
}

Interval around(double centre, double half_width) {
  return {centre - half_width, centre + half_width};
}

// Bonett and Price's interval is Wald's, after adding for each model one sample that only it gets
// right. It has a width even if the two models never differ.
Interval bonett_price_interval(std::span<const double> differences) {
  const auto n = static_cast<double>(differences.size() + 2);
  const auto share = [&](double sign) {
    const auto count = std::ranges::count_if(differences, [&](double d) { return sign * d > 0; });
    return static_cast<double>(count + 1) / n;
  };
  const double won = share(1);
  const double lost = share(-1);
  const double error = std::sqrt((won + lost - (won - lost) * (won - lost)) / n);
  const Interval wald = around(100 * (won - lost), 100 * kZ * error);
  return {std::max(wald.low, -100.0), std::min(wald.high, 100.0)};
}

}  // namespace

FoldedMetric::FoldedMetric(const MakeMetric& make, Folding folding) {
  std::generate_n(std::back_inserter(metrics_), folding.folds + 1, make);
}

void FoldedMetric::add(const Outcome& outcome) {
  metrics_[0]->add(outcome);
  metrics_[1 + outcome.index % (std::ssize(metrics_) - 1)]->add(outcome);
}

std::vector<Score> FoldedMetric::scores() const {
  std::vector<Score> all;
  for (const auto& metric : metrics_) {
    const std::vector<Score> own = metric->scores();
    all.push_back({.value = own.empty() ? std::nan("") : own[0].value});
  }
  return all;
}

Mean mean_of(std::span<const double> numbers) {
  if (numbers.size() < 2) return {numbers.empty() ? 0 : numbers[0], kInfinity};
  const auto n = static_cast<double>(numbers.size());
  const double mean = std::accumulate(numbers.begin(), numbers.end(), 0.0) / n;
  double squares = 0;
  for (const double number : numbers) squares += (number - mean) * (number - mean);
  return {mean, std::sqrt(squares / (n - 1) / n)};
}

Comparison compare(std::span<const Score> model, std::span<const Score> reference,
                   Folding folding) {
  std::vector<double> values;
  std::vector<double> differences;
  for (size_t fold = 1; fold < model.size(); ++fold) {
    const double difference = model[fold].value - reference[fold].value;
    if (!std::isfinite(difference)) continue;
    values.push_back(model[fold].value);
    differences.push_back(difference);
  }
  Comparison result{model[0].value, reference[0].value, mean_of(differences).error};
  if (folding.hits) {
    result.difference = bonett_price_interval(differences);
    const auto [centre, half_width, divisor] =
        wilson_interval(result.value / 100, folding.folds, kZ);
    result.own = around(100 * centre / divisor, 100 * half_width / divisor);
  } else {
    const double t = t_percentile(std::ssize(values) - 1);
    result.difference = around(result.value - result.reference, t * result.error);
    result.own = around(result.value, t * mean_of(values).error);
  }
  return result;
}

}  // namespace octavo::tuning
