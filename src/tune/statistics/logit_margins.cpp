#include "tune/statistics/logit_margins.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/dtype.h"
#include "eval/metrics/classification.h"
#include "tune/evaluator/noise.h"

namespace octavo::tuning {
namespace {

using Doubles = std::vector<double>;

// The window of thresholds extends from zero by this many typical changes of a margin. It always
// holds some samples, but never so large a share that its far end is unlike its centre.
constexpr double kWindowInMoves = 10;
constexpr size_t kMinInWindow = 10;
constexpr double kMaxShareInWindow = 0.25;

// The weighting assumes noise that is independent of the labels. If the counted loss exceeds its
// prediction by this many standard errors, the count is believed instead.
constexpr double kSigmasToBelieveCount = 1.5;

bool is_agreement(const Goal& goal) { return goal.kind == Goal::Kind::kMinAgreement; }

// The margin of class `label` over the `rank`-th best of the other classes.
LogitMargin logit_margin_of(const Tensor& output, int64_t label, int64_t rank) {
  if (label < 0 || std::max(label, rank) >= class_count(output)) return {NAN};
  Doubles scores = to_doubles(output);
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) return {NAN};
  const bool probabilities = are_probabilities(scores);
  const double own = scores[label];
  const int64_t above = std::ranges::count_if(scores, [&](double score) { return score > own; });
  scores.erase(scores.begin() + label);
  std::ranges::partial_sort(scores, scores.begin() + rank, std::greater());
  return {probabilities ? logit_of(own) - logit_of(scores[rank - 1]) : own - scores[rank - 1],
          above == rank - 1 || above == rank};
}

// Returns one output's margins, or nothing if their signs contradict the hits.
std::optional<Doubles> margins_explaining(const Hits& hits, size_t output) {
  Doubles margins;
  for (size_t i = 0; i < hits.margins.size(); ++i) {
    const double margin = margins.emplace_back(hits.margins[i][output].logits);
    if (!std::isfinite(margin) || (margin != 0 && (margin > 0) != (hits.scores[i].value > 0)))
      return std::nullopt;
  }
  return margins;
}

// Returns the half-width of the window of thresholds, or 0 if there are too few samples.
double threshold_window(const Doubles& model, const Doubles& reference) {
  Ints nearest = iota(std::ssize(reference));
  const auto distance = [&](int64_t i) { return std::abs(reference[i]); };
  std::ranges::stable_sort(nearest, {}, distance);
  nearest.resize(static_cast<size_t>(kMaxShareInWindow * static_cast<double>(nearest.size())));
  if (nearest.size() < kMinInWindow) return 0;
  double moves = 0;
  for (const int64_t i : nearest) moves += std::abs(model[i] - reference[i]);
  return std::clamp(kWindowInMoves * moves / static_cast<double>(nearest.size()),
                    distance(nearest[kMinInWindow - 1]), distance(nearest.back()));
}

// Temperature scaling: fits b in P(the leading class is right) = sigmoid(b |m|) by maximum
// likelihood, with bisection on the gradient. b is about 1 for a well calibrated network.
double inverse_temperature_of(const Hits& reference, size_t output) {
  Doubles margins;
  for (const LogitMargins& own : reference.margins) {
    if (own[output].at_edge && own[output].logits != 0) margins.push_back(own[output].logits);
  }
  if (margins.empty()) return 0;
  // A model that is never wrong here would have an infinite b, so it is given one error.
  const double smallest =
      std::abs(std::ranges::min(margins, {}, [](double x) { return std::abs(x); }));
  margins.push_back(-smallest);
  double low = 1e-12 / smallest;
  double high = 1e3 / smallest;
  while (high > 1.01 * low) {
    const double middle = low * std::sqrt(high / low);
    double slope = 0;
    for (const double margin : margins) slope += margin / (1 + std::exp(middle * margin));
    (slope > 0 ? low : high) = middle;
  }
  return low;
}

// Returns (losses - gains) / flips for a change in the log-odds of `move`. At log-odds x that ratio
// is tanh(x / 2), and this is its mean over [0, move].
double net_share(double move) {
  if (move < 1e-3) return move / 4;
  return 1 + 2 * (std::log1p(std::exp(-move)) - std::numbers::ln2) / move;
}

// For each sample, the share of the thresholds that its margin falls through; negative if it rises.
// Margins thin out about exponentially away from zero, and `unit` corrects for that.
Doubles crossings_between(const Doubles& before, const Doubles& after, double low, double high) {
  const auto near = std::ranges::count_if(before, [&](double x) { return std::abs(x) <= high; });
  const double within =
      std::min(static_cast<double>(near) / static_cast<double>(before.size()), kMaxShareInWindow);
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
  Mean lost;  // Hits lost, less hits won.
};

Doubles magnitudes(Doubles numbers) {
  for (double& number : numbers) number = std::abs(number);
  return numbers;
}

double loss_lower_bound(const Doubles& crossings) {
  const Mean lost = mean_of(crossings);
  return lost.value - kSigmasToBelieveCount * lost.error;
}

// Noise lowers a margin as often as it raises one, so both tell how many it will take below zero.
Flips flips_from_agreement(const Doubles& crossings) {
  const Mean size = mean_of(magnitudes(crossings));
  const double lost = (size.value + std::max(loss_lower_bound(crossings), 0.0)) / 2;
  return {lost, {lost, size.error / 2}};
}

Flips flips_under_labels(const Doubles& crossings, const Doubles& before, const Doubles& after,
                         double inverse_temperature) {
  Doubles losses = magnitudes(crossings);
  const double all = mean_of(losses).value;
  for (size_t i = 0; i < losses.size(); ++i)
    losses[i] *= net_share(inverse_temperature * std::abs(after[i] - before[i]));
  const double lost = std::max(mean_of(losses).value, loss_lower_bound(crossings));
  return {all, {lost, std::min(mean_of(crossings).error, lost / 2)}};
}

}  // namespace

LogitMargins logit_margins_of(const Goal& goal, const Outcome& outcome) {
  const int64_t rank = std::max<int64_t>(top_k_of(goal.metric), 1);
  LogitMargins margins;
  for (size_t i = 0; i < outcome.outputs.size(); ++i) {
    int64_t label = outcome.truth.label.value_or(-1);
    if (is_agreement(goal))
      label = class_count(outcome.reference[i]) > 0 ? top_classes(outcome.reference[i], 1)[0] : -1;
    margins.push_back(logit_margin_of(outcome.outputs[i], label, rank));
  }
  return margins;
}

std::optional<Forecast> forecast_hits(const Goal& goal, const Hits& model, const Hits& reference,
                                      int64_t held_out) {
  for (size_t output = 0; output < model.margins.front().size(); ++output) {
    const std::optional<Doubles> after = margins_explaining(model, output);
    const std::optional<Doubles> before = margins_explaining(reference, output);
    const double window = after && before ? threshold_window(*after, *before) : 0;
    if (!after || !before || window == 0) continue;

    // The float model agrees with itself, so none of its margins is negative and no hit is won.
    const Doubles crossings =
        crossings_between(*before, *after, is_agreement(goal) ? 0 : -window, window);
    const Flips flips = is_agreement(goal)
                            ? flips_from_agreement(crossings)
                            : flips_under_labels(crossings, *before, *after,
                                                 inverse_temperature_of(reference, output));
    const auto hits =
        std::ranges::count_if(reference.scores, [](const Score& s) { return s.value > 0; });
    const double chance = flips.all / static_cast<double>(held_out);
    return Forecast{
        100 * (static_cast<double>(hits) / static_cast<double>(before->size()) - flips.lost.value),
        100 * std::sqrt(flips.lost.error * flips.lost.error + chance)};
  }
  return std::nullopt;
}

}  // namespace octavo::tuning
