#include "tune/statistics/logit_margins.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>

#include "base/dtype.h"
#include "eval/metrics/classification.h"
#include "tune/evaluator/noise.h"

namespace octavo::tuning {
namespace {

using Doubles = std::vector<double>;

// The thresholds reach as far as so many typical moves of a lead. They take in some samples in any
// case, but never so many that those near the end are unlike those near zero.
constexpr double kReachInMoves = 10;
constexpr size_t kMinWithinReach = 10;
constexpr double kMaxWithinReach = 0.25;

// The odds hold for noise that knows nothing of the labels. A loss that is so many standard errors
// beyond what they predict is believed instead.
constexpr double kErrorsToDoubtOdds = 1.5;

bool is_agreement(const Goal& goal) { return goal.kind == Goal::Kind::kMinAgreement; }

// Over the best class but `rank` - 1 of the others.
LogitMargin lead_of(const Tensor& output, int64_t right, int64_t rank) {
  if (right < 0 || std::max(right, rank) >= class_count(output)) return {NAN};
  Doubles scores = to_doubles(output);
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) return {NAN};
  const bool probabilities = are_probabilities(scores);
  const double own = scores[right];
  const int64_t above = std::ranges::count_if(scores, [&](double score) { return score > own; });
  scores.erase(scores.begin() + right);
  std::ranges::partial_sort(scores, scores.begin() + rank, std::greater());
  return {probabilities ? logit_of(own) - logit_of(scores[rank - 1]) : own - scores[rank - 1],
          above == rank - 1 || above == rank};
}

std::optional<Doubles> leads_behind(const Hits& hits, size_t output) {
  Doubles leads;
  for (size_t i = 0; i < hits.leads.size(); ++i) {
    const double lead = leads.emplace_back(hits.leads[i][output].logits);
    if (!std::isfinite(lead) || (lead != 0 && (lead > 0) != (hits.scores[i].value > 0)))
      return std::nullopt;
  }
  return leads;
}

double representable_range(const Doubles& model, const Doubles& reference) {
  Ints nearest = iota(std::ssize(reference));
  const auto distance = [&](int64_t i) { return std::abs(reference[i]); };
  std::ranges::stable_sort(nearest, {}, distance);
  nearest.resize(static_cast<size_t>(kMaxWithinReach * static_cast<double>(nearest.size())));
  if (nearest.size() < kMinWithinReach) return 0;
  double moves = 0;
  for (const int64_t i : nearest) moves += std::abs(model[i] - reference[i]);
  return std::clamp(kReachInMoves * moves / static_cast<double>(nearest.size()),
                    distance(nearest[kMinWithinReach - 1]), distance(nearest.back()));
}

// How much a unit of lead adds to the logarithm of the odds that the leading class is the right
// one, by logistic regression. It is about 1 for a network that is neither too sure nor too modest.
double sharpness_of(const Hits& reference, size_t output) {
  Doubles leads;
  for (const LogitMargins& own : reference.leads) {
    if (own[output].at_edge && own[output].logits != 0) leads.push_back(own[output].logits);
  }
  if (leads.empty()) return 0;
  // A model that is never wrong on these samples would be infinitely sharp. It is given one error.
  const double least = std::abs(std::ranges::min(leads, {}, [](double x) { return std::abs(x); }));
  leads.push_back(-least);
  double low = 1e-12 / least;
  double high = 1e3 / least;
  while (high > 1.01 * low) {
    const double middle = low * std::sqrt(high / low);
    double slope = 0;
    for (const double lead : leads) slope += lead / (1 + std::exp(middle * lead));
    (slope > 0 ? low : high) = middle;
  }
  return low;
}

// The losses less the gains, as a share of the flips, where moves change the odds' logarithm by so
// much. At a lead of x it is tanh(x / 2), and this is its mean from 0 to the move.
double net_share(double move) {
  if (move < 1e-3) return move / 4;
  return 1 + 2 * (std::log1p(std::exp(-move)) - std::numbers::ln2) / move;
}

// For each sample, the share of the thresholds that its lead falls through, or less than 0 rises.
// Leads thin out away from zero, about as waiting times do, so there the share is a little larger.
Doubles crossings_between(const Doubles& before, const Doubles& after, double low, double high) {
  const auto near = std::ranges::count_if(before, [&](double x) { return std::abs(x) <= high; });
  const double within =
      std::min(static_cast<double>(near) / static_cast<double>(before.size()), kMaxWithinReach);
  const double unit = -std::log1p(-within) / within / (high - low);
  Doubles crossings;
  for (size_t i = 0; i < before.size(); ++i)
    crossings.push_back(unit *
                        (std::clamp(before[i], low, high) - std::clamp(after[i], low, high)));
  return crossings;
}

// As shares of the samples.
struct Flips {
  double all = 0;
  Mean lost;  // Less those won.
};

Doubles sizes_of(Doubles numbers) {
  for (double& number : numbers) number = std::abs(number);
  return numbers;
}

double surely_lost(const Doubles& crossings) {
  const Mean lost = mean_of(crossings);
  return lost.value - kErrorsToDoubtOdds * lost.error;
}

// Noise lowers a lead as often as it raises one, so both tell how many it will take below zero.
Flips flips_from_agreement(const Doubles& crossings) {
  const Mean size = mean_of(sizes_of(crossings));
  const double lost = (size.value + std::max(surely_lost(crossings), 0.0)) / 2;
  return {lost, {lost, size.error / 2}};
}

Flips flips_under_labels(const Doubles& crossings, const Doubles& before, const Doubles& after,
                         double sharpness) {
  Doubles losses = sizes_of(crossings);
  const double all = mean_of(losses).value;
  for (size_t i = 0; i < losses.size(); ++i)
    losses[i] *= net_share(sharpness * std::abs(after[i] - before[i]));
  const double lost = std::max(mean_of(losses).value, surely_lost(crossings));
  return {all, {lost, std::min(mean_of(crossings).error, lost / 2)}};
}

}  // namespace

LogitMargins leads_of(const Goal& goal, const Outcome& outcome) {
  int64_t rank = 1;
  if (goal.metric.starts_with("top"))
    std::from_chars(&goal.metric[3], &goal.metric.back() + 1, rank);
  LogitMargins leads;
  for (size_t i = 0; i < outcome.outputs.size(); ++i) {
    int64_t right = outcome.truth.label.value_or(-1);
    if (is_agreement(goal))
      right = class_count(outcome.reference[i]) > 0 ? top_classes(outcome.reference[i], 1)[0] : -1;
    leads.push_back(lead_of(outcome.outputs[i], right, std::max<int64_t>(rank, 1)));
  }
  return leads;
}

std::optional<Forecast> forecast_hits(const Goal& goal, const Hits& model, const Hits& reference,
                                      int64_t unseen) {
  for (size_t output = 0; output < model.leads.front().size(); ++output) {
    const std::optional<Doubles> after = leads_behind(model, output);
    const std::optional<Doubles> before = leads_behind(reference, output);
    const double reach = after && before ? representable_range(*after, *before) : 0;
    if (!after || !before || reach == 0) continue;

    // The float model agrees with itself by definition: no lead is below zero, and no hit is won.
    const Doubles crossings =
        crossings_between(*before, *after, is_agreement(goal) ? 0 : -reach, reach);
    const Flips flips = is_agreement(goal) ? flips_from_agreement(crossings)
                                           : flips_under_labels(crossings, *before, *after,
                                                                sharpness_of(reference, output));
    const auto hits =
        std::ranges::count_if(reference.scores, [](const Score& s) { return s.value > 0; });
    const double chance = flips.all / static_cast<double>(unseen);
    return Forecast{
        100 * (static_cast<double>(hits) / static_cast<double>(before->size()) - flips.lost.value),
        100 * std::sqrt(flips.lost.error * flips.lost.error + chance)};
  }
  return std::nullopt;
}

}  // namespace octavo::tuning
