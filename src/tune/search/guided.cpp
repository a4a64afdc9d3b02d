#include "tune/search/guided.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tune/search/knapsack.h"
#include "tune/search/range_search.h"
#include "tune/search/successive_halving.h"

namespace octavo::tuning {
namespace {

using quant::LayerChoice;
using quant::Precision;

// In standard errors of the forecast. A model that only just passes on the search's samples would
// fail on every second other set. With this margin, it passes on nine in ten.
constexpr double kSafetySigmas = 1.28;

constexpr int64_t kNoiseSamples = 128;
constexpr int kMaxRangeRounds = 8;
constexpr double kMinGainToRepeat = 0.2;
constexpr size_t kMaxArms = 6;
constexpr double kMinArmGain = 0.08;  // A smaller share of the noise is too hard to measure.
constexpr int kMaxDowngrades = 3;
constexpr int kMaxInt16Depth = 8;

constexpr double kMinRealDifference = 0.1;  // A smaller share of a time or a noise may be chance.
constexpr double kMinCost = 0.02;           // Of an upgrade, as a share of the layer's time.
constexpr double kMinSaving = 0.05;         // Of a downgrade, as a share of the network's time.

// A candidate that has been scored on all the samples.
struct ScoredCandidate {
  Candidate candidate;
  Scores scores;
  double noise = 0;
  bool safe = false;       // Whether it meets the goals with the safety margin.
  double noise_ratio = 1;  // Goal::noise_ratio() of the goal that is furthest off.

  double tolerable_noise() const { return noise / noise_ratio; }
};

// The ratio extrapolates badly, so it is clamped; less so if the score follows the noise closely.
double clamped_noise_ratio(const Goal& goal, const Comparison& found) {
  const bool follows = goal.counts_hits() || goal.kind == Goal::Kind::kMinSqnr;
  return std::clamp(goal.noise_ratio(found, kSafetySigmas), 0.25, follows ? 128.0 : 16.0);
}

// Corrects the winner's curse. A plan leaves alone the layers whose noise was underestimated, so
// one that is meant to divide the noise by 10 divides it by about 6.
double with_overshoot(double factor) { return factor * std::pow(std::max(factor / 2, 1.0), 0.25); }

double total_mse(const NetworkOptions& plan) { return total_of(plan, &LayerOption::expected_mse); }

class Guided {
 public:
  Guided(Search& search, const GuidedOptions& options)
      : search_(search), evaluator_(search.evaluator()), space_(search.space()) {
    variants_.emplace_back([](LayerChoice&) {});
    for (const Precision precision : options.precisions)
      variants_.emplace_back([=](LayerChoice& layer) { layer.precision = precision; });
    first_depth_variant_ = variants_.size();
    if (!options.may_change_headroom) return;
    for (const int int16_depth : {0, kMaxInt16Depth})
      variants_.emplace_back([=](LayerChoice& layer) { layer.int16_depth = int16_depth; });
  }

  void run() {
    current_ = score(search_.best(), kMaxDowngrades + 2);
    search_.record("as quantized", current_.candidate, current_.scores, true);
    if (space_.layers.empty() || current_.noise == 0) return;
    const std::vector<Doubles> costs = evaluator_.layer_costs(variants_of(space_.start, 0));
    if (current_.safe && !could_be_faster(costs)) return;
    std::optional<SensitivityAnalysis> sensitivity(std::in_place, search_,
                                                   current_.candidate.choices);
    tune_ranges(sensitivity);
    list_options(*sensitivity, costs);
    for (int round = 1; !current_.safe && upgrade(round);) ++round;
    if (current_.safe) downgrade();
  }

 private:
  std::vector<Choices> variants_of(const Choices& choices, size_t first) const {
    std::vector<Choices> all;
    for (size_t i = first; i < variants_.size(); ++i)
      all.push_back(with_all_layers(space_, choices, variants_[i]));
    return all;
  }

  ScoredCandidate score(Candidate candidate, double remaining) {
    ScoredCandidate result{.candidate = std::move(candidate), .noise_ratio = 0};
    result.scores = search_.measure(result.candidate, remaining);
    result.noise =
        mean_of(evaluator_.noise(result.candidate.choices, result.candidate.weights, kNoiseSamples))
            .value;
    result.safe = all_met(search_.goals(), result.scores, kSafetySigmas);
    for (size_t i = 0; i < result.scores.size(); ++i)
      result.noise_ratio =
          std::max(result.noise_ratio, clamped_noise_ratio(search_.goals()[i], result.scores[i]));
    if (!result.safe && (!closest_miss_ || result.noise < closest_miss_->noise))
      closest_miss_ = result;
    return result;
  }

  void advance_to(const std::string& label, Candidate candidate) {
    current_ = score(std::move(candidate), kMaxDowngrades + 1);
    search_.record(label, current_.candidate, current_.scores,
                   search_.improves(current_.scores, kSafetySigmas));
  }

  static bool could_be_faster(const std::vector<Doubles>& costs) {
    double total = 0;
    double saving = 0;
    for (size_t i = 0; i < costs[0].size(); ++i) {
      double fastest = costs[0][i];
      for (const Doubles& variant : costs) fastest = std::min(fastest, variant[i]);
      total += costs[0][i];
      if (fastest < (1 - kMinRealDifference) * costs[0][i]) saving += costs[0][i] - fastest;
    }
    return saving > kMinSaving * total;
  }

  // A large gain means that the ranges were far off, and so the sensitivities are measured again.
  void tune_ranges(std::optional<SensitivityAnalysis>& sensitivity) {
    for (int round = 0; round < kMaxRangeRounds && !current_.safe; ++round) {
      std::optional<Candidate> better = better_ranges(search_, current_.candidate, *sensitivity);
      if (!better) return;
      const ScoredCandidate before = current_;
      better->weights = Weights::kRefitted;
      const size_t count = better->range_reasons.size();
      advance_to(fmt::format("{} range{} tuned", count, count == 1 ? "" : "s"), std::move(*better));
      if (!current_.safe && current_.noise > before.noise) current_ = before;
      if (current_.noise > (1 - kMinGainToRepeat) * before.noise) return;
      sensitivity.emplace(search_, current_.candidate.choices);
    }
  }

  // Gives each layer the options that are clearly faster or less noisy than its first one.
  void list_options(const SensitivityAnalysis& sensitivity, const std::vector<Doubles>& costs) {
    const std::vector<Doubles> depth_shares =
        sensitivity.shares_under(variants_of(current_.candidate.choices, first_depth_variant_));
    plan_.resize(space_.layers.size());
    for (size_t i = 0; i < plan_.size(); ++i) {
      const auto option_for = [&](double share, double cost) {
        const SearchSpace::Layer& layer = space_.layers[i];
        return LayerOption{space_.start.layers.at(layer.name),
                           noise_after_gptq(layer.errors, sensitivity.shares()[i], share), cost,
                           share};
      };
      const LayerOption first = option_for(sensitivity.shares()[i], costs[0][i]);
      plan_[i].options = {first};
      for (size_t v = 1; v < variants_.size(); ++v) {
        // Rounding to 16 bits makes 1 / 65536 of the noise of 8 bits, which counts as none.
        LayerOption option = option_for(
            v < first_depth_variant_ ? 0 : depth_shares[v - first_depth_variant_][i], costs[v][i]);
        variants_[v](option.choice);
        const bool faster = option.cost < (1 - kMinRealDifference) * first.cost;
        const bool better = option.expected_mse < (1 - kMinRealDifference) * first.expected_mse;
        if (!faster) option.cost = std::max(option.cost, (1 + kMinCost) * first.cost);
        if (option.choice != first.choice && (faster || better)) plan_[i].options.push_back(option);
      }
    }
    rescale();
  }

  static void scale_mse(LayerOptions& layer, double factor) {
    for (LayerOption& option : layer.options) option.expected_mse *= factor;
  }

  // Scales the layers' expected MSEs so that they add up to the noise that was measured.
  void rescale() {
    const double total = total_mse(plan_);
    for (LayerOptions& layer : plan_) {
      if (layer.current().expected_mse > 0 && current_.noise > 0)
        scale_mse(layer, current_.noise / total);
    }
  }

  std::string reason_for(const LayerOptions& layer) const {
    const LayerOption& first = layer.options[0];
    double whole = 0;
    for (const LayerOptions& each : plan_) whole += each.options[0].expected_mse;
    const double gain = 100 * (first.expected_mse - layer.current().expected_mse) / whole;
    const double cost = layer.current().cost - first.cost;
    return fmt::format("it {} about {:.2g}% of the noise and {} {:.1f} microseconds",
                       gain >= 0 ? "removes" : "adds", std::abs(gain),
                       cost >= 0 ? "costs" : "saves", std::abs(cost));
  }

  Candidate candidate_for(const NetworkOptions& plan) const {
    Candidate candidate{current_.candidate.choices, Weights::kRefitted,
                        current_.candidate.range_reasons};
    for (size_t i = 0; i < plan.size(); ++i) {
      LayerChoice& choice = candidate.choices.layers.at(space_.layers[i].name);
      choice = plan[i].current().choice;
      if (plan[i].chosen == 0) continue;
      candidate.layer_reasons[i] = reason_for(plan[i]);
      if (choice.precision != Precision::kInt8)
        choice.reason = "tuned: " + candidate.layer_reasons[i];
    }
    return candidate;
  }

  // Measures the larger upgrades on the quantized network by successive halving, and blends each
  // measured gain with its estimate. An upgrade that removes far more noise than `target_noise`,
  // the amount that may remain, is needed in any case and is not measured.
  void check_estimates(double target_noise) {
    const NetworkOptions plan = reduce_mse(plan_, 1.5 * (current_.noise - target_noise));
    const auto gain = [&](size_t i) {
      return (plan_[i].current().expected_mse - plan[i].current().expected_mse) / current_.noise;
    };
    std::vector<size_t> layers;
    for (size_t i = 0; i < plan.size(); ++i) {
      if (gain(i) >= kMinArmGain && gain(i) * current_.noise < 4 * target_noise)
        layers.push_back(i);
    }
    std::ranges::stable_sort(layers, std::greater(), gain);
    layers.resize(std::min(layers.size(), kMaxArms));
    std::ranges::sort(layers);
    std::vector<Arm> arms;
    for (const size_t i : layers) {
      NetworkOptions one_upgrade = plan_;
      one_upgrade[i].chosen = plan[i].chosen;
      const double cost = plan[i].current().cost - plan_[i].current().cost;
      arms.push_back({candidate_for(one_upgrade).choices, std::max(cost, 1e-3)});
    }
    const std::vector<ArmResult> results =
        successive_halving(search_, current_.candidate.choices, arms);
    for (size_t k = 0; k < layers.size(); ++k) {
      // Inverse-variance weighting, with the estimate's standard error taken as half its size.
      const double estimate =
          plan_[layers[k]].current().sensitivity - plan[layers[k]].current().sensitivity;
      const Mean& found = results[k].gain;
      const double weight = 1 / (1 + std::pow(found.error / (estimate / 2), 2));
      scale_mse(plan_[layers[k]], std::max(1 + weight * (found.value / estimate - 1), 0.1));
    }
    rescale();
  }

  // Returns false if no upgrade is left. Each round aims a little further, so that a goal that the
  // noise predicts badly still takes few rounds.
  bool upgrade(int round) {
    const double factor = std::max(1.1 * current_.noise_ratio, std::pow(1.2, 2 * round - 1));
    const double target_noise = current_.noise / with_overshoot(factor);
    if (round == 1) check_estimates(target_noise);
    const NetworkOptions plan = reduce_mse(plan_, current_.noise - target_noise);
    if (total_mse(plan) == total_mse(plan_)) return false;
    plan_ = plan;
    advance_to(label_for(plan_), candidate_for(plan_));
    rescale();
    return true;
  }

  // A downgrade aims between the current candidate's estimate and that of the closest miss.
  double noise_to_aim_at() const {
    if (!closest_miss_) return current_.tolerable_noise();
    const double from_above = closest_miss_->tolerable_noise();
    const double between =
        total_mse(plan_) > 0 ? std::sqrt(from_above * current_.tolerable_noise()) : from_above;
    return std::min(between, 0.95 * closest_miss_->noise);
  }

  // Each attempt costs a refit and a full evaluation, and is less likely to succeed than the last.
  void downgrade() {
    double max_slack = std::numeric_limits<double>::infinity();
    double min_saving = kMinSaving;
    for (int attempt = 1; attempt <= kMaxDowngrades; ++attempt, min_saving *= 2) {
      const NetworkOptions plan =
          reduce_cost(plan_, std::min(noise_to_aim_at() - current_.noise, max_slack));
      if (total_of(plan, &LayerOption::cost) >
          (1 - min_saving) * total_of(plan_, &LayerOption::cost))
        return;
      ScoredCandidate tried = score(candidate_for(plan), kMaxDowngrades - attempt);
      search_.record(label_for(plan), tried.candidate, tried.scores, tried.safe);
      if (tried.safe) {
        current_ = std::move(tried);
        plan_ = plan;
        rescale();
      } else {
        max_slack = (total_mse(plan) - total_mse(plan_)) / 2;
        if (max_slack <= 0) return;
      }
    }
  }

  static std::string label_for(const NetworkOptions& plan) {
    std::map<std::string_view, int> counts;
    for (const LayerOptions& layer : plan) {
      const LayerChoice& choice = layer.current().choice;
      if (layer.chosen == 0) continue;
      ++counts[choice.precision == Precision::kInt16  ? "in 16 bits"
               : choice.precision != Precision::kInt8 ? "in float"
               : choice.int16_depth == 0              ? "without headroom"
                                                      : "with more headroom"];
    }
    std::string label;
    for (const auto& [what, count] : counts) {
      label += label.empty() ? fmt::format("{} layer{} {}", count, count == 1 ? "" : "s", what)
                             : fmt::format(", {} {}", count, what);
    }
    return label.empty() ? "no layer changed" : label;
  }

  Search& search_;
  Evaluator& evaluator_;
  const SearchSpace& space_;

  // The ways to run a layer: as it is, at each higher precision, and at other accumulation depths.
  std::vector<std::function<void(LayerChoice&)>> variants_;
  size_t first_depth_variant_ = 0;

  NetworkOptions plan_;
  ScoredCandidate current_;
  std::optional<ScoredCandidate> closest_miss_;  // The least noisy candidate that was not safe.
};

}  // namespace

void guided_search(Search& search, const GuidedOptions& options) { Guided(search, options).run(); }

const Point* lost_to_margin(const Search& search) {
  if (search.points().empty()) return nullptr;
  const Point* fastest = nullptr;
  double to_beat = (1 - kMinRealDifference) * search.points()[search.chosen()].latency_ms;
  for (const Point& point : search.points()) {
    if (point.latency_ms < to_beat && all_met(search.goals(), point.scores) &&
        !all_met(search.goals(), point.scores, kSafetySigmas)) {
      fastest = &point;
      to_beat = point.latency_ms;
    }
  }
  return fastest;
}

}  // namespace octavo::tuning
