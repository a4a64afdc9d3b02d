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
// fail on every second other set. With this, it passes on nine in ten.
constexpr double kMargin = 1.28;

constexpr int64_t kNoiseSamples = 128;
constexpr int kMaxRangeRounds = 8;
constexpr double kGainWorthRepeating = 0.2;
constexpr size_t kMaxEntrants = 6;
constexpr double kMinRacedShare = 0.08;  // A smaller gain would not show in a race.
constexpr int kMaxTakeBacks = 3;
constexpr int kWidestSpan = 8;

// Shares of a layer's time or noise, and of the network's time.
constexpr double kMinRealDifference = 0.1;
constexpr double kMinCost = 0.02;
constexpr double kMinSaving = 0.05;

// A candidate that has been scored on all the samples.
struct Standing {
  Candidate draft;
  Scores reading;
  double noise = 0;
  bool safe = false;
  double excess = 1;  // As Goal::excess, for the goal that is furthest off.

  double tolerable_noise() const { return noise / excess; }
};

// The estimate is poor far from where it was made, unless the score follows the noise closely.
double believable_excess(const Goal& goal, const Comparison& found) {
  const bool follows = goal.counts_hits() || goal.kind == Goal::Kind::kMinSqnr;
  return std::clamp(goal.excess(found, kMargin), 0.25, follows ? 128.0 : 16.0);
}

// A plan leaves the layers that seem harmless, so its errors all flatter it: one that is to divide
// the noise by 10 divides it by about 6.
double overreached(double factor) { return factor * std::pow(std::max(factor / 2, 1.0), 0.25); }

class Guided {
 public:
  Guided(Search& search, const GuidedOptions& options)
      : search_(search), evaluator_(search.evaluator()), space_(search.space()) {
    variants_.emplace_back([](LayerChoice&) {});
    for (const Precision precision : options.precisions)
      variants_.emplace_back([=](LayerChoice& layer) { layer.precision = precision; });
    first_span_variant_ = variants_.size();
    if (!options.may_change_headroom) return;
    for (const int span : {0, kWidestSpan})
      variants_.emplace_back([=](LayerChoice& layer) { layer.span = span; });
  }

  void run() {
    now_ = score(search_.best(), kMaxTakeBacks + 2);
    search_.record("as quantized", now_.draft, now_.reading, true);
    if (space_.layers.empty() || now_.noise == 0) return;
    const std::vector<Doubles> costs = evaluator_.layer_costs(variants_of(space_.start, 0));
    if (now_.safe && !could_be_faster(costs)) return;
    std::optional<SensitivityAnalysis> screening(std::in_place, search_, now_.draft.choices);
    tune_ranges(screening);
    make_ladders(*screening, costs);
    for (int round = 1; !now_.safe && raise(round);) ++round;
    if (now_.safe) take_back();
  }

 private:
  std::vector<Choices> variants_of(const Choices& choices, size_t first) const {
    std::vector<Choices> all;
    for (size_t i = first; i < variants_.size(); ++i)
      all.push_back(with_all_layers(space_, choices, variants_[i]));
    return all;
  }

  Standing score(Candidate draft, double more) {
    Standing result{.draft = std::move(draft), .excess = 0};
    result.reading = search_.measure(result.draft, more);
    result.noise =
        mean_of(evaluator_.noise(result.draft.choices, result.draft.weights, kNoiseSamples)).value;
    result.safe = all_met(search_.goals(), result.reading, kMargin);
    for (size_t i = 0; i < result.reading.size(); ++i)
      result.excess =
          std::max(result.excess, believable_excess(search_.goals()[i], result.reading[i]));
    if (!result.safe && (!closest_miss_ || result.noise < closest_miss_->noise))
      closest_miss_ = result;
    return result;
  }

  void move_on(const std::string& label, Candidate draft) {
    now_ = score(std::move(draft), kMaxTakeBacks + 1);
    search_.record(label, now_.draft, now_.reading, search_.improves(now_.reading, kMargin));
  }

  static bool could_be_faster(const std::vector<Doubles>& costs) {
    double total = 0;
    double saving = 0;
    for (size_t i = 0; i < costs[0].size(); ++i) {
      double least = costs[0][i];
      for (const Doubles& variant : costs) least = std::min(least, variant[i]);
      total += costs[0][i];
      if (least < (1 - kMinRealDifference) * costs[0][i]) saving += costs[0][i] - least;
    }
    return saving > kMinSaving * total;
  }

  // A large gain means that the ranges were far off, and that the screening is out of date.
  void tune_ranges(std::optional<SensitivityAnalysis>& screening) {
    for (int round = 0; round < kMaxRangeRounds && !now_.safe; ++round) {
      std::optional<Candidate> better = better_ranges(search_, now_.draft, *screening);
      if (!better) return;
      const Standing before = now_;
      better->weights = Weights::kRefitted;
      const size_t count = better->range_reasons.size();
      move_on(fmt::format("{} range{} tuned", count, count == 1 ? "" : "s"), std::move(*better));
      if (!now_.safe && now_.noise > before.noise) now_ = before;
      if (now_.noise > (1 - kGainWorthRepeating) * before.noise) return;
      screening.emplace(search_, now_.draft.choices);
    }
  }

  void make_ladders(const SensitivityAnalysis& screening, const std::vector<Doubles>& costs) {
    const std::vector<Doubles> span_shares =
        screening.shares_under(variants_of(now_.draft.choices, first_span_variant_));
    ladders_.resize(space_.layers.size());
    for (size_t i = 0; i < ladders_.size(); ++i) {
      const auto rung_for = [&](double share, double cost) {
        const SearchSpace::Layer& layer = space_.layers[i];
        return LayerOption{space_.start.layers.at(layer.name),
                           fitted_noise(layer.errors, screening.shares()[i], share), cost, share};
      };
      const LayerOption first = rung_for(screening.shares()[i], costs[0][i]);
      ladders_[i].rungs = {first};
      for (size_t v = 1; v < variants_.size(); ++v) {
        // Rounding to 16 bits makes 1 / 65536 of the noise, which is as good as none.
        LayerOption rung = rung_for(
            v < first_span_variant_ ? 0 : span_shares[v - first_span_variant_][i], costs[v][i]);
        variants_[v](rung.choice);
        const bool faster = rung.cost < (1 - kMinRealDifference) * first.cost;
        const bool better = rung.harm < (1 - kMinRealDifference) * first.harm;
        if (!faster) rung.cost = std::max(rung.cost, (1 + kMinCost) * first.cost);
        if (rung.choice != first.choice && (faster || better)) ladders_[i].rungs.push_back(rung);
      }
    }
    rescale();
  }

  static void scale_harm(LayerOptions& ladder, double factor) {
    for (LayerOption& rung : ladder.rungs) rung.harm *= factor;
  }

  // Makes the estimates add up to the noise that was measured.
  void rescale() {
    const double total = total_harm(ladders_);
    for (LayerOptions& ladder : ladders_) {
      if (ladder.current().harm > 0 && now_.noise > 0) scale_harm(ladder, now_.noise / total);
    }
  }

  std::string reason_for(const LayerOptions& ladder) const {
    const LayerOption& first = ladder.rungs[0];
    double whole = 0;
    for (const LayerOptions& each : ladders_) whole += each.rungs[0].harm;
    const double gain = 100 * (first.harm - ladder.current().harm) / whole;
    const double cost = ladder.current().cost - first.cost;
    return fmt::format("it {} about {:.2g}% of the noise and {} {:.1f} microseconds",
                       gain >= 0 ? "removes" : "adds", std::abs(gain),
                       cost >= 0 ? "costs" : "saves", std::abs(cost));
  }

  Candidate draft_for(const NetworkOptions& ladders) const {
    Candidate draft{now_.draft.choices, Weights::kRefitted, now_.draft.range_reasons};
    for (size_t i = 0; i < ladders.size(); ++i) {
      LayerChoice& choice = draft.choices.layers.at(space_.layers[i].name);
      choice = ladders[i].current().choice;
      if (ladders[i].at == 0) continue;
      draft.layer_reasons[i] = reason_for(ladders[i]);
      if (choice.precision != Precision::kInt8) choice.reason = "tuned: " + draft.layer_reasons[i];
    }
    return draft;
  }

  // Races the larger steps that are in question on the quantized network, and weighs what each
  // gains there against its estimate. A step that gains far more than may be kept is in no
  // question.
  void check_estimates(double kept) {
    const NetworkOptions plan = raised(ladders_, 1.5 * (now_.noise - kept));
    const auto gain = [&](size_t i) {
      return (ladders_[i].current().harm - plan[i].current().harm) / now_.noise;
    };
    std::vector<size_t> layers;
    for (size_t i = 0; i < plan.size(); ++i) {
      if (gain(i) >= kMinRacedShare && gain(i) * now_.noise < 4 * kept) layers.push_back(i);
    }
    std::ranges::stable_sort(layers, std::greater(), gain);
    layers.resize(std::min(layers.size(), kMaxEntrants));
    std::ranges::sort(layers);
    std::vector<Arm> entrants;
    for (const size_t i : layers) {
      NetworkOptions one_step = ladders_;
      one_step[i].at = plan[i].at;
      const double cost = plan[i].current().cost - ladders_[i].current().cost;
      entrants.push_back({draft_for(one_step).choices, std::max(cost, 1e-3)});
    }
    const std::vector<Placing> placings = race(search_, now_.draft.choices, entrants);
    for (size_t k = 0; k < layers.size(); ++k) {
      // An estimate is taken to be good to a half.
      const double estimate =
          ladders_[layers[k]].current().screened - plan[layers[k]].current().screened;
      const Mean& found = placings[k].gain;
      const double trust = 1 / (1 + std::pow(found.error / (estimate / 2), 2));
      scale_harm(ladders_[layers[k]], std::max(1 + trust * (found.value / estimate - 1), 0.1));
    }
    rescale();
  }

  // Each round aims a little further, so that a goal that the noise predicts badly takes few
  // rounds.
  bool raise(int round) {
    const double factor = std::max(1.1 * now_.excess, std::pow(1.2, 2 * round - 1));
    const double kept = now_.noise / overreached(factor);
    if (round == 1) check_estimates(kept);
    const NetworkOptions plan = raised(ladders_, now_.noise - kept);
    if (total_harm(plan) == total_harm(ladders_)) return false;
    ladders_ = plan;
    move_on(label_for(ladders_), draft_for(ladders_));
    rescale();
    return true;
  }

  double noise_to_aim_at() const {
    if (!closest_miss_) return now_.tolerable_noise();
    const double from_above = closest_miss_->tolerable_noise();
    const double between =
        total_harm(ladders_) > 0 ? std::sqrt(from_above * now_.tolerable_noise()) : from_above;
    return std::min(between, 0.95 * closest_miss_->noise);
  }

  // Each attempt costs a refit and a pass, and is less likely to succeed than the one before.
  void take_back() {
    double most_slack = std::numeric_limits<double>::infinity();
    double least_saving = kMinSaving;
    for (int attempt = 1; attempt <= kMaxTakeBacks; ++attempt, least_saving *= 2) {
      const NetworkOptions plan =
          lowered(ladders_, std::min(noise_to_aim_at() - now_.noise, most_slack));
      if (total_cost(plan) > (1 - least_saving) * total_cost(ladders_)) return;
      Standing tried = score(draft_for(plan), kMaxTakeBacks - attempt);
      search_.record(label_for(plan), tried.draft, tried.reading, tried.safe);
      if (tried.safe) {
        now_ = std::move(tried);
        ladders_ = plan;
        rescale();
      } else {
        most_slack = (total_harm(plan) - total_harm(ladders_)) / 2;
        if (most_slack <= 0) return;
      }
    }
  }

  static std::string label_for(const NetworkOptions& ladders) {
    std::map<std::string_view, int> counts;
    for (const LayerOptions& ladder : ladders) {
      const LayerChoice& choice = ladder.current().choice;
      if (ladder.at == 0) continue;
      ++counts[choice.precision == Precision::kInt16  ? "in 16 bits"
               : choice.precision != Precision::kInt8 ? "in float"
               : choice.span == 0                     ? "without headroom"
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

  // The ways to run a layer: as it is, at each higher precision, and with other spans.
  std::vector<std::function<void(LayerChoice&)>> variants_;
  size_t first_span_variant_ = 0;

  NetworkOptions ladders_;
  Standing now_;
  std::optional<Standing> closest_miss_;  // The least noisy candidate that was not safe.
};

}  // namespace

void guided_search(Search& search, const GuidedOptions& options) { Guided(search, options).run(); }

const Point* lost_to_margin(const Search& search) {
  if (search.points().empty()) return nullptr;
  const Point* fastest = nullptr;
  double to_beat = (1 - kMinRealDifference) * search.points()[search.chosen()].latency_ms;
  for (const Point& point : search.points()) {
    if (point.latency_ms < to_beat && all_met(search.goals(), point.reading) &&
        !all_met(search.goals(), point.reading, kMargin)) {
      fastest = &point;
      to_beat = point.latency_ms;
    }
  }
  return fastest;
}

}  // namespace octavo::tuning
